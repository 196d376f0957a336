/* Scripts as a source. The sampler does the work, and this tells the user how it went. */
#include "record/runtimes/runtimes.h"
#include "record/scripts/scripts.h"

#include <inttypes.h>

static int open_scripts(struct recording *recording, void **self)
{
    if (!recording->sampler || recording->options->flags & JUDDER_RECORD_NO_SAMPLING)
        return 0;
    *self = recording;
    recording->scripts = scripts_new(recording->options->flags & JUDDER_RECORD_INTERPRETER_STACKS);
    for (size_t i = 0; runtime_at(i); i++)
        if (runtime_at(i)->script)
            scripts_add_runtime(recording->scripts, runtime_at(i)->script);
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
        char *key = string_format("%s stacks", tally.runtime);
        char *value = string_format("%" PRIu64 " read, %" PRIu64 " missed", tally.found, tally.missed);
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
