#include "record/scripts/scripts_source.h"

#include "record/runtimes/runtimes.h"
#include "record/scripts/scripts.h"

#include <inttypes.h>

static struct scripts *new_scripts(const struct recording *recording)
{
    struct scripts *scripts = scripts_new(recording->options->flags & JUDDER_RECORD_INTERPRETER_STACKS);
    for (size_t i = 0; runtime_at(i); i++)
        if (runtime_at(i)->script)
            scripts_add_runtime(scripts, runtime_at(i)->script);
    return scripts;
}

/* The sampler may have yet to start, so this has tables of its own. */
static const char *language_loaded_in(const struct recording *recording, pid_t pid)
{
    struct module_set *modules = module_set_new();
    struct scripts *scripts = new_scripts(recording);
    struct script_process *process = script_process_new(scripts, modules, pid);
    struct address_space *space = address_space_new(modules, pid);
    address_space_load(space);
    script_process_examine(process, space);
    const char *language = script_process_language(process);
    address_space_free(space);
    script_process_release(process);
    scripts_free(scripts);
    module_set_free(modules);
    return language;
}

const char *recording_script_language(const struct recording *recording)
{
    struct script_tally tally;
    for (size_t i = 0; recording->scripts && (tally = scripts_tally(recording->scripts, i)).runtime; i++)
        if (tally.found || tally.missed)
            return tally.runtime;
    return language_loaded_in(recording, recording->running_pid ?: recording->launch.pid);
}

static int open_scripts(struct recording *recording, void **self)
{
    if (!recording->sampler ||
        recording->options->flags & (JUDDER_RECORD_NO_SAMPLING | JUDDER_RECORD_NO_SCRIPTS))
        return 0;
    *self = recording;
    recording->scripts = new_scripts(recording);
    sampler_follow_scripts(recording->sampler, recording->scripts);
    return 0;
}

static int64_t tell_problems(void *self)
{
    const struct recording *recording = self;
    for (char *problem; (problem = scripts_take_problem(recording->scripts)); free(problem))
        recording_warn(recording, string_format("%s, so its stacks have only native functions", problem));
    return LONGEST_REST_NS;
}

static int write_tallies(void *self)
{
    const struct recording *recording = self;
    tell_problems(self);
    struct script_tally tally;
    for (size_t i = 0; (tally = scripts_tally(recording->scripts, i)).runtime; i++) {
        char *key = string_format(PROPERTY_SCRIPT_STACKS "%s", tally.runtime);
        char *value = string_format("%" PRIu64 " %" PRIu64, tally.found, tally.missed);
        if (tally.found || tally.missed)
            writer_property(recording->pipeline.writer, key, value);
        free(key);
        free(value);
    }
    return 0;
}

/* Its row comes after the sampler's, which is gone by now. */
static void close_scripts(void *self)
{
    struct recording *recording = self;
    scripts_free(recording->scripts);
    recording->scripts = NULL;
}

const struct record_source scripts_source = {
    .open = open_scripts, .round = tell_problems, .finish = write_tallies, .close = close_scripts};
