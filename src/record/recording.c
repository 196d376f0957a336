#include "record/recording.h"

#include "base/bytes.h"
#include "base/error.h"
#include "base/text.h"
#include "night/keeper.h"
#include "record/environment.h"
#include "record/permissions.h"
#include "record/process_search.h"
#include "record/traced_calls.h"
#include "sampling/procfs.h"

#include <errno.h>

#define LARGEST_ALLOC_INTERVAL_BYTES (UINT64_C(1) << 30)

void recording_warn(const struct recording *recording, char *message)
{
    if (message && recording->options->on_warning)
        recording->options->on_warning(recording->options->context, message);
    free(message);
}

static struct debug_options debug_options_of(const struct judder_record_options *options)
{
    return (struct debug_options){options->debug_folder, options->flags & JUDDER_RECORD_DEBUGINFOD};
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
    int rc = check_sampling_options(options->hz, java_agent_plain_states(options));
    if (rc >= 0)
        rc = traced_calls_check(options);
    if (rc < 0)
        return rc;
    if (options->alloc_interval_bytes > LARGEST_ALLOC_INTERVAL_BYTES)
        return fail(-EINVAL, "the interval between sampled allocations is at most 1G");
    if (options->process && options->flags & JUDDER_RECORD_LOCKS && !(options->flags & JUDDER_RECORD_JVM))
        return fail(
            -EINVAL,
            "--locks must launch the program; of a running one, the waits still show where it blocks");
    if (options->keep_slow_ns < JUDDER_KEEP_SLOW_AUTO || options->save_last_ns < 0)
        return fail(-EINVAL, "the durations of --keep-slow and --save-last are not negative");
    if (options->max_bytes && options->max_bytes < LEAST_MAX_BYTES)
        return fail(-EINVAL, "--max-size is at least %dK", LEAST_MAX_BYTES >> 10);
    if (options->save_last_ns && !recording_is_thinned(options))
        return fail(-EINVAL, "--save-last goes with --keep-slow or --max-size; without them all is saved");
    if (options->frame_on && options->frame_call)
        return fail(-EINVAL, "frames come from --frame-on or from --frame-call, not both");
    if (watched_function(options) && !*watched_function(options))
        return fail(-EINVAL, "name the function whose calls make the frames");
    struct debug_options debug = debug_options_of(options);
    return debug_options_check(&debug);
}

static struct sampler_options sampler_options_of(const struct judder_record_options *options)
{
    bool samples = !(options->flags & JUDDER_RECORD_NO_SAMPLING);
    return (struct sampler_options){options->process ? TARGET_RUNNING : TARGET_LAUNCHED,
                                    options->hz ? options->hz : DEFAULT_HZ,
                                    samples && options->states <= JUDDER_STATE_RUNNING,
                                    samples && options->states != JUDDER_STATE_RUNNING,
                                    debug_options_of(options),
                                    (options->frame_on || options->frame_call) &&
                                        !(options->flags & JUDDER_RECORD_JVM),
                                    options->flags & JUDDER_RECORD_JVM};
}

static struct wire_wishes wishes_of(const struct judder_record_options *options,
                                    const struct java_agent *java)
{
    uint64_t call_depth = !traced_calls_are_wanted(options) ? 0
                          : options->call_depth             ? options->call_depth
                                                            : UINT64_MAX;
    if (java->path)
        return (struct wire_wishes){.sampling_bytes = (uint64_t)java->wishes.alloc_interval_bytes,
                                    .call_depth = call_depth};
    return (struct wire_wishes){.blocks = options->flags & JUDDER_RECORD_ALLOCATIONS ||
                                          options->alloc_interval_bytes,
                                .locks = !!(options->flags & JUDDER_RECORD_LOCKS),
                                .sampling_bytes = options->alloc_interval_bytes,
                                .call_depth = call_depth};
}

static int open_watch(struct recording *recording)
{
    const struct judder_record_options *options = recording->options;
    if (!watched_function(options) || recording->java.path)
        return 0;
    char *folder;
    int rc = environment_library_folder(&folder);
    if (rc < 0)
        return rc;
    rc = watch_open(&recording->watched.watch,
                    &(struct watch_options){watched_function(options), options->frame_call, folder,
                                            debug_options_of(options)});
    free(folder);
    return rc;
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
    ssize_t length = options->process ? procfs_read(pid, pid, "cmdline", words, sizeof words) : 0;
    for (const char *word = words; word < words + MAX(length, 0); word += strlen(word) + 1)
        add_word(&title, word);
    for (const char *const *argument = options->command; argument && *argument; argument++)
        add_word(&title, *argument);
    array_push(&title, 0);
    return (char *)title.items;
}

static int launch_program(struct recording *recording, const struct sampler_options *sampling,
                          struct arena_settings settings)
{
    const struct judder_record_options *options = recording->options;
    struct watch *watch = recording->watched.watch;
    environment variables = {0};
    int rc = arena_host_open(&recording->host, settings);
    if (rc >= 0)
        rc = environment_build(&variables, &recording->host,
                               recording->sampler ? sampler_timer_locator(recording->sampler) : NULL,
                               &recording->java);
    if (rc >= 0)
        rc = launch_open(&recording->launch, options->command, variables.items, recording->host.fd,
                         watch ? watch_tracer(watch) : 0);
    environment_free(&variables);
    if (rc >= 0 && watch)
        rc = watch_launched(watch, recording->launch.pid);
    if (rc < 0)
        return rc;
    if (recording->sampler)
        sampler_start(recording->sampler, recording->launch.pid, &recording->reach);
    recording_warn(recording, describe_reduction(sampling, &recording->reach));
    timebase_start(&recording->timebase, settings.use_counter);
    rc = launch_release(&recording->launch);
    return rc >= 0 && watch ? watch_await_verdict(watch) : rc;
}

static int attach_to_program(struct recording *recording, const struct sampler_options *sampling,
                             struct arena_settings settings, pid_t pid)
{
    int rc = launch_follow_running(&recording->launch, pid);
    if (rc >= 0 && recording->java.path)
        rc = java_agent_attach(&recording->java, &recording->host, pid, settings);
    timebase_start(&recording->timebase, settings.use_counter);
    if (rc >= 0 && recording->watched.watch)
        rc = watch_running(recording->watched.watch, pid);
    if (rc < 0)
        return rc;
    if (recording->sampler)
        sampler_start(recording->sampler, pid, &recording->reach);
    const struct sampler_reach *reach = &recording->reach;
    int probe_rc = recording->java.path ? 0 : arena_host_attach(&recording->host, pid, settings);
    if (probe_rc < 0 && settings.wishes.blocks)
        return fail(
            probe_rc,
            "--alloc must launch the program; of a running one it sees only what the probe reports, and %s",
            error_message());
    if (settings.wishes.blocks)
        recording_warn(recording, string_copy("of a running program, --alloc sees only the blocks of "
                                              "JUDDER_ALLOC(), without stacks; launch it for the rest"));
    if (probe_rc < 0 && !reach->hz && !reach->has_wait_stacks && !recording->watched.watch) {
        if (!sampling->wants_running && !sampling->wants_blocked)
            return fail(probe_rc, "nothing can be recorded of process %d: sampling is off, and %s", pid,
                        error_message());
        return fail(-EACCES, "nothing can be recorded of process %d: no stack can be read, and %s; %s", pid,
                    error_message(),
                    sampling->wants_blocked ? ptrace_remedy() : perf_remedy(reach->perf_errno));
    }
    if (probe_rc < 0 && probe_rc != -ENOENT)
        recording_warn(recording,
                       string_format("process %d gives no zones or marks: %s", pid, error_message()));
    recording_warn(recording, describe_reduction(sampling, reach));
    return 0;
}

int recording_start(struct recording *recording)
{
    const struct judder_record_options *options = recording->options;
    pid_t pid = 0;
    int rc = check_options(options);
    if (rc >= 0 && options->process)
        rc = process_search(options->process, &pid);
    if (rc >= 0)
        rc = java_agent_open(&recording->java, options, pid);
    if (rc >= 0)
        rc = output_file_open(&recording->file, options->output, options->max_bytes);
    if (rc >= 0)
        rc = open_watch(recording);
    if (rc < 0)
        return rc;
    if (options->flags & JUDDER_RECORD_NO_SAMPLING && (options->hz || options->states))
        recording_warn(recording, string_copy("with --no-sample, --hz and --state have no effect"));
    recording->launch.takes_saves = recording_is_thinned(options);
    recording->title = title_of(options, pid);
    struct sampler_options sampling = sampler_options_of(options);
    struct arena_settings settings = {
        !(options->flags & JUDDER_RECORD_MONOTONIC_CLOCK) && time_stamp_counter_is_trusted(),
        options->flags & JUDDER_RECORD_LOSSLESS, wishes_of(options, &recording->java)};
    /* The other sources need the sampler's knowledge of threads and of code. */
    if (sampling.wants_running || sampling.wants_blocked || recording->watched.watch ||
        recording->java.path || settings.wishes.blocks || settings.wishes.locks || settings.wishes.call_depth)
        recording->sampler = sampler_new(&sampling);
    return pid ? attach_to_program(recording, &sampling, settings, pid)
               : launch_program(recording, &sampling, settings);
}

void recording_detach(struct recording *recording)
{
    /* The sampler's last round may fail at things that do not matter, which must not hide why we stop. */
    char *reason = string_copy(error_message());
    arena_host_close(&recording->host);
    sampler_free(recording->sampler);
    recording->sampler = NULL;
    watched_free(&recording->watched);
    recording->watched = (struct watched){0};
    error_set("%s", reason);
    free(reason);
}

int recording_close(struct recording *recording)
{
    recording_detach(recording);
    launch_close(&recording->launch);
    free(recording->title);
    java_agent_free(&recording->java);
    return output_file_close(&recording->file);
}
