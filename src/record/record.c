#include "record/record.h"

#include "base/bytes.h"
#include "base/error.h"
#include "base/text.h"
#include "base/units.h"
#include "record/arena_host.h"
#include "record/drain.h"
#include "record/environment.h"
#include "record/launch.h"
#include "record/output_file.h"

#include <errno.h>
#include <poll.h>
#include <time.h>

/* Together these keep the file well within 100 ms of the program. */
#define FLUSH_INTERVAL_NS (40 * MILLISECOND_NS)
#define QUIET_REST_NS (8 * MILLISECOND_NS)
#define BUSY_REST_NS (2 * MILLISECOND_NS)

enum {
    BUSY_WORDS = 50000,
    BEHIND_WORDS = 1000000,
};

struct recording {
    const struct judder_record_options *options;
    struct output_file file;
    struct arena_host host;
    struct launch launch;
    struct timebase timebase;
    struct writer *writer;
    struct drain *drain;
};

static void describe(const struct recording *recording)
{
    byte_array command = {0};
    for (const char *const *argument = recording->options->command; *argument; argument++) {
        char *word = text_shell_word(*argument);
        bytes_append(&command, " ", command.count > 0);
        bytes_append(&command, word, strlen(word));
        free(word);
    }
    array_push(&command, 0);
    char started[32];
    strftime(started, sizeof started, "%FT%TZ", gmtime_r(&(time_t){time(NULL)}, &(struct tm){0}));
    writer_property(recording->writer, "title", (const char *)command.items);
    writer_property(recording->writer, "started", started);
    writer_property(recording->writer, "clock", recording->timebase.use_counter ? "tsc" : "monotonic");
    writer_property(recording->writer, "writer", "judder " JUDDER_VERSION);
    array_free(&command);
}

static void report_progress(const struct recording *recording)
{
    int64_t time_ns = timebase_limit_ns(&recording->timebase);
    const struct writer_totals *totals = writer_totals(recording->writer);
    if (recording->options->on_progress)
        recording->options->on_progress(recording->options->context,
                                        &(struct judder_progress){sizeof(struct judder_progress), time_ns,
                                                                  totals->bytes, totals->events[EVENT_MARK],
                                                                  totals->zones, totals->dropped});
}

static int flush(struct recording *recording)
{
    drain_announce(recording->drain);
    int rc = writer_flush(recording->writer, timebase_limit_ns(&recording->timebase));
    if (rc >= 0)
        report_progress(recording);
    return rc;
}

/* A probe that saw a wrecked header has gone idle, and nothing else would tell of that. */
static void check_arena(struct recording *recording)
{
    if (arena_host_repair(&recording->host))
        writer_event(recording->writer, &(struct event){.kind = EVENT_GARBLED,
                                                        .time_ns = timebase_limit_ns(&recording->timebase),
                                                        .value = 1});
}

static int start(struct recording *recording)
{
    const struct judder_record_options *options = recording->options;
    bool use_counter = !(options->flags & JUDDER_RECORD_MONOTONIC_CLOCK) && time_stamp_counter_is_trusted();
    environment variables = {0};
    int rc = output_file_open(&recording->file, options->output);
    if (rc >= 0)
        rc = arena_host_open(&recording->host, use_counter, options->flags & JUDDER_RECORD_LOSSLESS);
    if (rc >= 0)
        rc = environment_build(&variables, recording->host.locator);
    if (rc >= 0)
        rc = launch_open(&recording->launch, options->command, variables.items, recording->host.fd);
    environment_free(&variables);
    if (rc < 0)
        return rc;
    timebase_start(&recording->timebase, use_counter);
    return launch_release(&recording->launch);
}

/* Returns whether the recording should go on. */
static bool rest(struct recording *recording, int64_t rest_ns)
{
    int64_t left_ns = INT64_MAX;
    if (recording->options->duration_ns)
        left_ns = recording->timebase.origin_ns + recording->options->duration_ns - monotonic_ns();
    struct timespec timeout = {.tv_nsec = MAX(MIN(rest_ns, left_ns), 0)};
    if (ppoll(&(struct pollfd){.fd = recording->launch.signal_fd, .events = POLLIN}, 1, &timeout, NULL) > 0)
        launch_check(&recording->launch);
    return left_ns > rest_ns && !launch_is_over(&recording->launch);
}

static int record_until_over(struct recording *recording)
{
    int rc = output_file_start(&recording->file);
    if (rc < 0)
        return rc;
    recording->writer = writer_open(recording->file.fd, recording->file.path, STEP_NS);
    recording->drain = drain_open(recording->host.arena, &recording->timebase, recording->writer);
    describe(recording);
    for (int64_t rest_ns = 0, flush_due_ns = 0; rc >= 0 && rest(recording, rest_ns);) {
        uint64_t words = drain_round(recording->drain);
        check_arena(recording);
        rest_ns = words >= BEHIND_WORDS ? 0 : words >= BUSY_WORDS ? BUSY_REST_NS : QUIET_REST_NS;
        if (timebase_limit_ns(&recording->timebase) >= flush_due_ns) {
            flush_due_ns = timebase_limit_ns(&recording->timebase) + FLUSH_INTERVAL_NS;
            rc = flush(recording);
        }
    }
    drain_close(recording->drain);
    check_arena(recording);
    rc = writer_finish(recording->writer, timebase_limit_ns(&recording->timebase));
    if (rc >= 0)
        report_progress(recording);
    writer_free(recording->writer);
    return rc;
}

/* Whoever started us takes our exit for the program's, so we stay even when nothing can be recorded. */
static void wait_without_recording(struct recording *recording)
{
    if (recording->options->on_warning && !launch_is_over(&recording->launch)) {
        char *warning =
            string_format("%s. The recording has ended, and what was written is kept; the program runs on.",
                          error_message());
        recording->options->on_warning(recording->options->context, warning);
        free(warning);
    }
    while (rest(recording, SECOND_NS / 10))
        continue;
}

int record_run(const struct judder_record_options *options, int *program_status)
{
    if (!options->command || !options->command[0])
        return fail(-EINVAL, "no program to record");
    if (!options->output)
        return fail(-EINVAL, "no file to record to");
    struct recording *recording = memory_zeroed(1, sizeof *recording);
    recording->options = options;
    int rc = start(recording);
    if (rc >= 0) {
        rc = record_until_over(recording);
        arena_host_close(&recording->host);
        if (rc < 0)
            wait_without_recording(recording);
        *program_status = recording->launch.status;
    }
    launch_close(&recording->launch);
    arena_host_close(&recording->host);
    int close_rc = output_file_close(&recording->file);
    free(recording);
    return rc < 0 ? rc : close_rc;
}
