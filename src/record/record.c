#include "record/record.h"

#include "base/error.h"
#include "capture/write/wall_clock.h"
#include "record/retention/retention_thread.h"
#include "record/sources/sources.h"

#include <errno.h>
#include <time.h>
#include <unistd.h>

/* What writes a started recording. */
struct session {
    struct recording *recording;
    struct pipeline *pipeline;          /* the recording's */
    struct retention_thread *retention; /* may be NULL */
    struct wall_clock wall_clock;
    bool is_paused;
};

static void describe(const struct recording *recording)
{
    struct writer *writer = recording->pipeline.writer;
    char started[32];
    strftime(started, sizeof started, "%FT%TZ", gmtime_r(&(time_t){time(NULL)}, &(struct tm){0}));
    writer_property(writer, "title", recording->title);
    writer_property(writer, "started", started);
    writer_property(writer, "clock", recording->timebase.use_counter ? "tsc" : "monotonic");
    writer_property(writer, "writer", "judder " JUDDER_VERSION);
    if (watched_function(recording->options))
        writer_property(writer, PROPERTY_FRAME_FUNCTION, watched_function(recording->options));
}

static void report_progress(const struct session *session, uint64_t file_bytes)
{
    const struct judder_record_options *options = session->recording->options;
    const struct writer_totals *totals = writer_totals(session->pipeline->writer);
    if (options->on_progress)
        options->on_progress(
            options->context,
            &(struct judder_progress){sizeof(struct judder_progress),
                                      timebase_limit_ns(&session->recording->timebase), file_bytes,
                                      totals->events[EVENT_MARK], totals->zones, totals->dropped,
                                      sampled_count(session->pipeline->sampled), totals->missed_samples});
}

/* A compaction deletes the file for a moment, so its thread looks for itself. */
static int check_file(const struct recording *recording)
{
    const struct output_file *file = &recording->file;
    return file->has_name && !recording->options->max_bytes ? output_file_check_kept(file->fd, file->path)
                                                            : 0;
}

static int flush(struct session *session)
{
    wall_clock_note(&session->wall_clock, session->pipeline->writer, session->recording->timebase.origin_ns);
    int rc = pipeline_flush(session->pipeline, timebase_limit_ns(&session->recording->timebase));
    rc = rc < 0 ? rc : check_file(session->recording);
    if (rc >= 0)
        report_progress(session, session->retention ? retention_thread_file_bytes(session->retention)
                                                    : writer_totals(session->pipeline->writer)->bytes);
    return rc;
}

/* Returns whether the recording should go on. */
static bool rest(struct recording *recording, int64_t rest_ns)
{
    int64_t left_ns = INT64_MAX;
    if (recording->options->duration_ns)
        left_ns = recording->timebase.origin_ns + recording->options->duration_ns - monotonic_ns();
    if (launch_is_over(&recording->launch))
        return false;
    launch_sleep(&recording->launch, MIN(rest_ns, left_ns), recording->wake_fd);
    return left_ns > rest_ns;
}

/* Between rounds, all events up to the timebase's limit have been written and none after it. */
static void follow_request_to_pause(struct session *session)
{
    const struct judder_record_options *options = session->recording->options;
    int64_t now_ns = timebase_limit_ns(&session->recording->timebase);
    if (!options->wants_pause || !options->wants_pause(options->context) == !session->is_paused)
        return;
    session->is_paused = !session->is_paused;
    writer_set_paused(session->pipeline->writer, session->is_paused, now_ns);
    sampled_set_paused(session->pipeline->sampled, ALL_PROCESSES, session->is_paused, now_ns);
}

static void follow_request_to_save(struct session *session)
{
    struct recording *recording = session->recording;
    if (recording->launch.wants_save)
        writer_event(session->pipeline->writer,
                     &(struct event){.kind = EVENT_SAVE, .time_ns = timebase_limit_ns(&recording->timebase)});
    recording->launch.wants_save = false;
}

static int finish(struct session *session)
{
    struct recording *recording = session->recording;
    sources_stop(recording);
    follow_request_to_save(session);
    char *failure = sources_finish(recording);
    int rc = writer_finish(session->pipeline->writer, timebase_limit_ns(&recording->timebase));
    uint64_t file_bytes = writer_totals(session->pipeline->writer)->bytes;
    int retention_rc = session->retention ? retention_thread_close(session->retention, &file_bytes) : 0;
    rc = retention_rc < 0 ? retention_rc : rc < 0 ? rc : check_file(recording);
    if (rc >= 0 && recording->file.has_name && !is_file_at(recording->file.fd, recording->file.path))
        recording_warn(recording, string_format("the capture is no longer at %s", recording->file.path));
    if (rc >= 0)
        report_progress(session, file_bytes);
    if (rc >= 0 && failure)
        rc = fail(-ESRCH, "%s", failure);
    free(failure);
    wall_clock_free(&session->wall_clock);
    pipeline_free(session->pipeline);
    return rc;
}

static int open_writer(struct session *session)
{
    const struct judder_record_options *options = session->recording->options;
    const struct output_file *file = &session->recording->file;
    if (!recording_is_thinned(options)) {
        session->pipeline->writer = writer_open(file->fd, file->path, STEP_NS);
        return 0;
    }
    return retention_thread_open(&session->retention, &session->pipeline->writer,
                                 &(struct retention_options){file->fd, file->path, !options->keep_slow_ns,
                                                             MAX(options->keep_slow_ns, 0),
                                                             options->save_last_ns, options->max_bytes,
                                                             options->flags & JUDDER_RECORD_LOSSLESS},
                                 STEP_NS);
}

static int record_until_over(struct recording *recording)
{
    struct session session = {recording, .pipeline = &recording->pipeline};
    int rc = output_file_start(&recording->file);
    rc = rc < 0 ? rc : open_writer(&session);
    if (rc < 0)
        return rc;
    pipeline_open(session.pipeline, &recording->timebase, recording->sampler, &recording->reach,
                  &recording->host);
    describe(recording);
    wall_clock_note(&session.wall_clock, session.pipeline->writer, recording->timebase.origin_ns);
    sources_begin(recording);

    for (int64_t rest_ns = 0, flush_due_ns = 0; rc >= 0 && rest(recording, rest_ns);) {
        rest_ns = sources_round(recording);
        follow_request_to_pause(&session);
        follow_request_to_save(&session);
        bool should_stop = launch_should_stop(&recording->launch);
        if (should_stop || timebase_limit_ns(&recording->timebase) >= flush_due_ns) {
            flush_due_ns = timebase_limit_ns(&recording->timebase) + FLUSH_INTERVAL_NS;
            rc = flush(&session);
        } else {
            rest_ns =
                MIN(rest_ns, MAX(flush_due_ns - timebase_limit_ns(&recording->timebase), QUIET_REST_NS));
        }
        if (should_stop)
            launch_follow_stop(&recording->launch);
        if (recording->options->wants_pause) /* which is only learned by asking */
            rest_ns = MIN(rest_ns, QUIET_REST_NS);
    }
    return finish(&session);
}

/* Whoever started us takes our exit for the program's, so we stay even when nothing can be recorded. */
static void wait_without_recording(struct recording *recording, int rc)
{
    if (recording->launch.is_foreign || !rest(recording, 0))
        return;
    char *reason = string_copy(error_message());
    recording_warn(recording, string_format("%s. The recording has ended%s; the program runs on.", reason,
                                            rc == -ESTALE ? "" : ", and what was written is kept"));
    while (rest(recording, 0))
        launch_stand_by(&recording->launch);
    error_set("%s", reason);
    free(reason);
}

/* When process 1 exits, the kernel kills all others, so it can leave nothing running. */
static void outlive_program(struct launch *launch)
{
    while (getpid() == 1 && !launch->is_foreign && !launch_is_over(launch))
        launch_stand_by(launch);
}

int record_run(const struct judder_record_options *options, int *program_status, int *deadly_signal)
{
    struct recording *recording = memory_zeroed(1, sizeof *recording);
    recording->options = options;
    recording->wake_fd = -1;
    recording->launch.is_wrapper = deadly_signal;
    int rc = recording_start(recording);
    if (rc >= 0) {
        rc = record_until_over(recording);
        recording_detach(recording);
        int close_rc = output_file_close(&recording->file);
        rc = rc < 0 ? rc : close_rc;
        if (rc < 0)
            wait_without_recording(recording, rc);
        outlive_program(&recording->launch);
        *program_status = recording->launch.status;
        if (deadly_signal)
            *deadly_signal = recording->launch.deadly_signal;
    }
    int close_rc = recording_close(recording);
    free(recording);
    return rc < 0 ? rc : close_rc;
}
