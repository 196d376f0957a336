#include "record/recording.h"

#include "base/bytes.h"
#include "base/error.h"
#include "base/text.h"
#include "os/procfs.h"
#include "record/launch/process_search.h"
#include "record/retention/retention_thread.h"
#include "record/sources/sources.h"

#include <errno.h>

void recording_warn(const struct recording *recording, char *message)
{
    if (message && recording->options->on_warning)
        recording->options->on_warning(recording->options->context, message);
    free(message);
}

void recording_warn_of_no_calls(const struct recording *recording)
{
    recording_warn(recording,
                   string_format("%s was never called while it was watched; if the program is stuck, "
                                 "`judder stats --of waits --view stacks` shows where",
                                 watched_function(recording->options)));
}

int check_sampling_options(uint32_t hz, uint32_t states)
{
    if (hz > HIGHEST_HZ)
        return fail(-EINVAL, "the rate of sampling is from 1 to %d Hz", HIGHEST_HZ);
    return states > JUDDER_STATE_BLOCKED
               ? fail(-EINVAL, "the states to sample are JUDDER_STATE_ANY, _RUNNING or _BLOCKED")
               : 0;
}

static int check_options(const struct judder_record_options *options)
{
    bool has_command = options->command && options->command[0];
    if (has_command == (options->process != NULL))
        return fail(-EINVAL, has_command ? "either launch a program or attach to one, not both"
                                         : "no program to record");
    if (!options->output)
        return fail(-EINVAL, "no file to record to");
    if (options->keep_slow_ns < JUDDER_KEEP_SLOW_AUTO || options->save_last_ns < 0)
        return fail(-EINVAL, "the durations of --keep-slow and --save-last are not negative");
    if (options->max_bytes && options->max_bytes < MIN_MAX_BYTES)
        return fail(-EINVAL, "--max-size is at least %dK", MIN_MAX_BYTES >> 10);
    if (options->save_last_ns && !recording_is_thinned(options))
        return fail(-EINVAL, "--save-last goes with --keep-slow or --max-size; without them all is saved");
    if (options->frame_on && options->frame_call)
        return fail(-EINVAL, "frames come from --frame-on or from --frame-call, not both");
    if (watched_function(options) && !*watched_function(options))
        return fail(-EINVAL, "name the function whose calls make the frames");
    struct debug_options debug = debug_options_of(options);
    return debug_options_check(&debug);
}

static void add_word(byte_array *title, const char *argument)
{
    char *word = text_shell_word(argument);
    bytes_append(title, " ", title->count > 0);
    bytes_append(title, word, strlen(word));
    free(word);
}

static char *title_of(const struct judder_record_options *options, pid_t pid)
{
    byte_array title = {0};
    char words[4096];
    ssize_t length =
        options->process ? procfs_read(pid, procfs_live_thread(pid), "cmdline", words, sizeof words) : 0;
    for (const char *word = words; word < words + MAX(length, 0); word += strlen(word) + 1)
        add_word(&title, word);
    for (const char *const *argument = options->command; argument && *argument; argument++)
        add_word(&title, *argument);
    array_push(&title, 0);
    return (char *)title.items;
}

static int launch_program(struct recording *recording)
{
    const struct recording_plan *plan = &recording->plan;
    environment variables = {0};
    int rc = environment_build(&variables, &recording->host, plan->timer_locator, plan->watcher_socket,
                               &plan->variables);
    if (rc >= 0)
        rc = launch_open(&recording->launch, recording->options->command, variables.items, recording->host.fd,
                         plan->tracer);
    environment_free(&variables);
    rc = rc < 0 ? rc : sources_follow(recording);
    timebase_start(&recording->timebase, plan->arena.use_counter);
    return rc < 0 ? rc : launch_release(&recording->launch);
}

static int attach_to_program(struct recording *recording)
{
    int rc = launch_follow_running(&recording->launch, recording->running_pid);
    timebase_start(&recording->timebase, recording->plan.arena.use_counter);
    return rc < 0 ? rc : sources_follow(recording);
}

int recording_start(struct recording *recording)
{
    const struct judder_record_options *options = recording->options;
    recording->plan =
        (struct recording_plan){.arena.use_counter = !(options->flags & JUDDER_RECORD_MONOTONIC_CLOCK) &&
                                                     time_stamp_counter_is_trusted(),
                                .sampling.hz = options->hz ? options->hz : DEFAULT_HZ,
                                .states = options->states};
    int rc = check_options(options);
    rc = rc < 0 ? rc : sources_plan(recording);
    if (rc >= 0 && options->process)
        rc = process_search(options->process, &recording->running_pid);
    rc = rc < 0 ? rc : output_file_open(&recording->file, options->output, options->max_bytes);
    rc = rc < 0 ? rc : sources_open(recording);
    if (rc < 0)
        return rc;
    recording->launch.takes_saves = recording_is_thinned(options);
    recording->title = title_of(options, recording->running_pid);
    rc = recording->running_pid ? attach_to_program(recording) : launch_program(recording);
    return rc < 0 ? rc : sources_confirm(recording);
}

void recording_detach(struct recording *recording)
{
    /* The sampler's last round may fail at things that do not matter, which must not hide why we stop. */
    char *reason = string_copy(error_message());
    sources_close(recording);
    error_set("%s", reason);
    free(reason);
}

int recording_close(struct recording *recording)
{
    recording_detach(recording);
    launch_close(&recording->launch);
    free(recording->title);
    environment_free(&recording->plan.variables);
    return output_file_close(&recording->file);
}
