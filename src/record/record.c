#include "record/record.h"

#include "base/error.h"
#include "base/units.h"
#include "night/keeper.h"
#include "record/drain.h"
#include "record/java_events.h"
#include "record/recording.h"
#include "record/traced_calls.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <time.h>

/* Together these keep the file well within 100 ms of the program. */
#define FLUSH_INTERVAL_NS (40 * MILLISECOND_NS)
#define QUIET_REST_NS (8 * MILLISECOND_NS)
#define BUSY_REST_NS (2 * MILLISECOND_NS)

enum {
    BUSY_WORDS = 50000,
    BEHIND_WORDS = 1000000,
};

/* What writes a started recording. */
struct session {
    struct recording *recording;
    struct writer *writer;
    struct keeper *keeper; /* any of these four may be NULL */
    struct sampled *sampled;
    struct drain *drain;
    struct traced_calls *calls;
    struct java_events *java; /* NULL without --jvm */
    bool is_paused;
};

static void describe(const struct session *session)
{
    const struct recording *recording = session->recording;
    char started[32], hz[16];
    strftime(started, sizeof started, "%FT%TZ", gmtime_r(&(time_t){time(NULL)}, &(struct tm){0}));
    snprintf(hz, sizeof hz, "%u", recording->reach.hz);
    writer_property(session->writer, "title", recording->title);
    writer_property(session->writer, "started", started);
    writer_property(session->writer, "clock", recording->timebase.use_counter ? "tsc" : "monotonic");
    writer_property(session->writer, "writer", "judder " JUDDER_VERSION);
    if (recording->reach.hz)
        writer_property(session->writer, "hz", hz);
    if (watched_function(recording->options))
        writer_property(session->writer, PROPERTY_FRAME_FUNCTION, watched_function(recording->options));
    char *interval = string_format("%" PRIu64, recording->host.settings.wishes.sampling_bytes);
    if (recording->host.settings.wishes.sampling_bytes)
        writer_property(session->writer, PROPERTY_ALLOC_INTERVAL, interval);
    free(interval);
    if (recording->reach.hz || recording->reach.has_waits)
        writer_property(session->writer, "sampler", recording->reach.perf_errno ? "polling" : "perf events");
}

static void report_progress(const struct session *session, uint64_t file_bytes)
{
    const struct judder_record_options *options = session->recording->options;
    const struct writer_totals *totals = writer_totals(session->writer);
    if (options->on_progress)
        options->on_progress(options->context,
                             &(struct judder_progress){sizeof(struct judder_progress),
                                                       timebase_limit_ns(&session->recording->timebase),
                                                       file_bytes, totals->events[EVENT_MARK], totals->zones,
                                                       totals->dropped, sampled_count(session->sampled),
                                                       totals->missed_samples});
}

static int flush(struct session *session)
{
    if (session->drain)
        drain_announce(session->drain);
    if (session->sampled)
        sampled_flush(session->sampled);
    int rc = writer_flush(session->writer, timebase_limit_ns(&session->recording->timebase));
    if (rc >= 0)
        report_progress(session, session->keeper ? keeper_file_bytes(session->keeper)
                                                 : writer_totals(session->writer)->bytes);
    return rc;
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

/* A probe that saw a wrecked header has gone idle, and nothing else would tell of that. */
static void check_arena(struct session *session)
{
    struct recording *recording = session->recording;
    recording_warn(recording, java_agent_hint(&recording->java, recording->host.arena));
    if (session->drain && arena_host_repair(&recording->host))
        writer_event(session->writer, &(struct event){.kind = EVENT_GARBLED,
                                                      .time_ns = timebase_limit_ns(&recording->timebase),
                                                      .value = 1});
}

/* Between rounds, all events up to the timebase's limit have been written and none after it. */
static void follow_wish_to_pause(struct session *session)
{
    const struct judder_record_options *options = session->recording->options;
    int64_t now_ns = timebase_limit_ns(&session->recording->timebase);
    if (!options->wants_pause || !options->wants_pause(options->context) == !session->is_paused)
        return;
    session->is_paused = !session->is_paused;
    writer_set_paused(session->writer, session->is_paused, now_ns);
    sampled_set_paused(session->sampled, ALL_PROCESSES, session->is_paused, now_ns);
}

static void follow_wish_to_save(struct session *session)
{
    struct recording *recording = session->recording;
    if (recording->launch.wants_save)
        writer_event(session->writer,
                     &(struct event){.kind = EVENT_SAVE, .time_ns = timebase_limit_ns(&recording->timebase)});
    recording->launch.wants_save = false;
}

/* Returns how long to rest. */
static int64_t run_round(struct session *session)
{
    struct recording *recording = session->recording;
    uint64_t words = 0;
    if (session->drain)
        words = drain_round(session->drain);
    else
        timebase_advance(&recording->timebase);
    check_arena(session);
    watched_round(&recording->watched, INT64_MAX);
    traced_calls_round(session->calls, timebase_limit_ns(&recording->timebase));
    if (session->sampled)
        sampled_round(session->sampled, timebase_limit_ns(&recording->timebase));
    return words >= BEHIND_WORDS ? 0 : words >= BUSY_WORDS ? BUSY_REST_NS : QUIET_REST_NS;
}

static void check_hooks(struct session *session)
{
    struct recording *recording = session->recording;
    const struct wire_wishes *wishes = &recording->host.settings.wishes;
    if (recording->options->process || !(wishes->blocks || wishes->locks))
        return;
    drain_round(session->drain);
    if (!drain_lacks_hooks(session->drain))
        return;
    writer_property(session->writer, PROPERTY_UNHOOKED, "yes");
    recording_warn(recording, string_copy(UNHOOKED_WARNING));
}

/* This tells a hang from a slow shutdown. */
static void note_cut_off(struct session *session)
{
    const struct recording *recording = session->recording;
    pid_t wrapper = 0;
    int64_t time_ns = launch_cut_off_ns(&recording->launch, monotonic_ns(), &wrapper);
    char text[48];
    snprintf(text, sizeof text, wrapper ? "%" PRId64 " %d" : "%" PRId64,
             time_ns - recording->timebase.origin_ns, wrapper);
    if (time_ns)
        writer_property(session->writer, PROPERTY_CUT_OFF, text);
}

/* The recording's end is fixed first, since what follows can take a while. */
static int finish(struct session *session)
{
    struct recording *recording = session->recording;
    struct watched *watched = &recording->watched;
    note_cut_off(session);
    follow_wish_to_save(session);
    check_hooks(session);
    if (recording->sampler)
        sampler_stop(recording->sampler);
    if (session->drain)
        drain_close(session->drain);
    else
        timebase_advance(&recording->timebase);
    check_arena(session);
    arena_host_close(&recording->host);
    int64_t end_ns = timebase_limit_ns(&recording->timebase);
    char *failure = watched->watch && watch_finish(watched->watch) < 0 ? string_copy(error_message()) : NULL;
    bool lacks_java_calls = java_events_lack_calls(session->java);
    if (java_events_close(session->java, session->writer) < 0)
        failure = string_copy(error_message());
    watched_round(watched, end_ns);
    if ((lacks_java_calls || (watched->watch && !watched->was_called)) && !failure)
        recording_warn(recording,
                       string_format("%s was never called while it was watched; if the program is stuck, "
                                     "`judder stats --of waits --view stacks` shows where",
                                     watched_function(recording->options)));
    if (session->sampled) {
        sampler_finish_names(recording->sampler);
        sampled_finish(session->sampled, end_ns);
    }
    traced_calls_close(session->calls);
    int rc = writer_finish(session->writer, end_ns);
    uint64_t file_bytes = writer_totals(session->writer)->bytes;
    int keeper_rc = session->keeper ? keeper_close(session->keeper, &file_bytes) : 0;
    rc = keeper_rc < 0 ? keeper_rc : rc;
    if (rc >= 0)
        report_progress(session, file_bytes);
    if (rc >= 0 && failure)
        rc = fail(-ESRCH, "%s", failure);
    free(failure);
    sampled_free(session->sampled);
    writer_free(session->writer);
    return rc;
}

static int open_writer(struct session *session)
{
    const struct judder_record_options *options = session->recording->options;
    const struct output_file *file = &session->recording->file;
    if (!recording_is_thinned(options)) {
        session->writer = writer_open(file->fd, file->path, STEP_NS);
        return 0;
    }
    return keeper_open(&session->keeper, &session->writer,
                       &(struct keeper_options){file->fd, file->path, !options->keep_slow_ns,
                                                MAX(options->keep_slow_ns, 0), options->save_last_ns,
                                                options->max_bytes, options->flags & JUDDER_RECORD_LOSSLESS},
                       STEP_NS);
}

static int record_until_over(struct recording *recording)
{
    struct session session = {.recording = recording};
    int rc = output_file_start(&recording->file);
    rc = rc < 0 ? rc : open_writer(&session);
    if (rc < 0)
        return rc;
    int64_t origin_ns = recording->timebase.origin_ns;
    if (recording->sampler)
        session.sampled = sampled_open(recording->sampler, &recording->reach, session.writer, origin_ns);
    if (recording->host.settings.wishes.call_depth)
        session.calls = traced_calls_open(recording->options, recording->sampler, session.writer);
    if (recording->java.path)
        session.java = java_events_open(recording->options, &recording->java.wishes, session.sampled,
                                        &recording->timebase);
    if (recording->host.arena) {
        session.drain =
            drain_open(recording->host.arena, &recording->timebase, session.writer, session.sampled);
        drain_grant_wishes(session.drain, recording->host.settings.wishes);
        drain_trace_calls(session.drain, session.calls);
        drain_follow_java(session.drain, session.java);
    }
    recording->watched = (struct watched){recording->options, recording->watched.watch, session.writer,
                                          session.sampled, .origin_ns = origin_ns};
    describe(&session);

    for (int64_t rest_ns = 0, flush_due_ns = 0; rc >= 0 && rest(recording, rest_ns);) {
        rest_ns = run_round(&session);
        follow_wish_to_pause(&session);
        follow_wish_to_save(&session);
        if (timebase_limit_ns(&recording->timebase) >= flush_due_ns) {
            flush_due_ns = timebase_limit_ns(&recording->timebase) + FLUSH_INTERVAL_NS;
            rc = flush(&session);
        }
    }
    return finish(&session);
}

/* Whoever started us takes our exit for the program's, so we stay even when nothing can be recorded. */
static void wait_without_recording(struct recording *recording)
{
    if (recording->launch.is_foreign || !rest(recording, 0))
        return;
    recording_warn(
        recording,
        string_format("%s. The recording has ended, and what was written is kept; the program runs on.",
                      error_message()));
    while (rest(recording, SECOND_NS / 10))
        continue;
}

int record_run(const struct judder_record_options *options, int *program_status)
{
    struct recording *recording = memory_zeroed(1, sizeof *recording);
    recording->options = options;
    int rc = recording_start(recording);
    if (rc >= 0) {
        rc = record_until_over(recording);
        recording_detach(recording);
        if (rc < 0)
            wait_without_recording(recording);
        *program_status = recording->launch.status;
    }
    int close_rc = recording_close(recording);
    free(recording);
    return rc < 0 ? rc : close_rc;
}
