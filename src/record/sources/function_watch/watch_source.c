/* The calls of a watched function as a source of marks. */
#include "base/error.h"
#include "record/runtimes/runtimes.h"
#include "record/scripts/scripts_source.h"
#include "record/sources/function_watch/watch.h"

#include <errno.h>

struct watched {
    struct recording *recording;
    struct watch *watch;
    struct map unseen_tracks; /* by thread id or goroutine, for those too brief for the sampler */
    bool was_called;
};

static int plan_watch(const struct judder_record_options *options, struct recording_plan *plan)
{
    plan->sampling.is_traced = watched_function(options) && !runtimes_use_agent(options);
    plan->needs_sampler |= plan->sampling.is_traced;
    return 0;
}

static int open_watch(struct recording *recording, void **self)
{
    const struct judder_record_options *options = recording->options;
    if (!recording->plan.sampling.is_traced)
        return 0;
    char *folder;
    int rc = environment_library_folder(&folder);
    if (rc < 0)
        return rc;
    struct watched *watched = *self = memory_zeroed(1, sizeof *watched);
    watched->recording = recording;
    rc = watch_open(&watched->watch, &(struct watch_options){watched_function(options), options->frame_call,
                                                             folder, debug_options_of(options),
                                                             options->on_warning, options->context});
    free(folder);
    if (rc < 0)
        return rc;
    recording->plan.watcher_socket = watch_locator(watched->watch);
    recording->plan.tracer = watch_tracer(watched->watch);
    return 0;
}

/* Returns a new string. Only native functions can be watched, and the user may have named a script's. */
static char *with_advice(const struct recording *recording, const char *message)
{
    const char *language =
        strstr(message, "no function is named") ? recording_script_language(recording) : NULL;
    if (!language)
        return string_copy(message);
    return string_format(
        "no native function is named %s, and a %s function cannot make frames; record without --%s, "
        "and judder finds the loop, or name a native function that the loop calls once a frame",
        watched_function(recording->options), language,
        recording->options->frame_on ? "frame-on" : "frame-call");
}

static int advise_on_failure(const struct recording *recording, int rc)
{
    if (rc >= 0)
        return rc;
    char *failure = string_copy(error_message()), *message = with_advice(recording, failure);
    error_set("%s", message);
    free(failure);
    free(message);
    return rc;
}

static int follow_program(void *self)
{
    const struct watched *watched = self;
    const struct recording *recording = watched->recording;
    return advise_on_failure(recording, recording->running_pid
                                            ? watch_running(watched->watch, recording->running_pid)
                                            : watch_launched(watched->watch, recording->launch.pid,
                                                             recording->options->command[0]));
}

static int await_verdict(void *self)
{
    const struct watched *watched = self;
    return watched->recording->running_pid
               ? 0
               : advise_on_failure(watched->recording, watch_await_verdict(watched->watch));
}

static uint32_t goroutine_track_of(struct watched *watched, const struct watch_event *event, int64_t time_ns)
{
    const struct pipeline *pipeline = &watched->recording->pipeline;
    uint64_t key = event->fiber ^ (uint64_t)event->pid << 42;
    uint32_t track = map_get(&watched->unseen_tracks, key)
                         ?: sampled_fiber_track(pipeline->sampled, event->pid, event->fiber, time_ns);
    if (!track) {
        uint32_t thread = sampled_track(pipeline->sampled, event->pid, time_ns);
        track = writer_add_track(
            pipeline->writer,
            (struct track){TRACK_FIBER, thread ? writer_track(pipeline->writer, thread).process : 0,
                           event->pid, NO_NUMBER, writer_text(pipeline->writer, "goroutine"),
                           .start_ns = time_ns});
        map_put(&watched->unseen_tracks, key, track);
    }
    return track;
}

static uint32_t track_of(struct watched *watched, const struct watch_event *event, int64_t time_ns)
{
    const struct pipeline *pipeline = &watched->recording->pipeline;
    if (event->fiber)
        return goroutine_track_of(watched, event, time_ns);
    uint32_t track = event->tid ? sampled_track(pipeline->sampled, event->tid, time_ns) : 0;
    track = track || !event->tid ? track : map_get(&watched->unseen_tracks, (uint64_t)event->tid);
    if (!track && event->tid) {
        track = writer_add_track(
            pipeline->writer,
            (struct track){.kind = TRACK_THREAD, .pid = event->pid, .tid = event->tid, .start_ns = time_ns});
        map_put(&watched->unseen_tracks, (uint64_t)event->tid, track);
    }
    return track;
}

static void write_event(struct watched *watched, const struct watch_event *event, int64_t time_ns)
{
    struct writer *writer = watched->recording->pipeline.writer;
    watched->was_called |= event->kind != WATCH_HELD;
    struct event stored = {
        .track = track_of(watched, event, time_ns), .time_ns = time_ns, .duration_ns = event->duration_ns};
    if (event->kind == WATCH_MISSED) {
        stored.value = event->count;
        stored.kind = EVENT_DROPPED;
        writer_event(writer, &stored);
        stored.kind = EVENT_DROPPED_MARKS;
    } else if (event->kind == WATCH_HELD) {
        stored.kind = EVENT_STOP;
    } else if (event->kind == WATCH_LONG_CALL) {
        stored.kind = EVENT_FRAME_OPEN;
    } else {
        stored.kind = EVENT_MARK;
        stored.subject = writer_text(writer, watched_function(watched->recording->options));
        stored.value = event->kind == WATCH_CALL ? MARK_CALL : MARK_FUNCTION;
    }
    writer_event(writer, &stored);
}

/* Writes all that had been reported when it was called, but for what lies after `end_ns`. */
static void write_events(struct watched *watched, int64_t end_ns)
{
    /* Each new call makes the sampler look for new threads. Among thousands that takes longer than a frame,
     * so waiting for the calls to run out would never end. */
    int64_t start_ns = monotonic_ns();
    for (struct watch_event event = {0}; event.time_ns <= start_ns && watch_next(watched->watch, &event);) {
        int64_t time_ns = event.time_ns - watched->recording->timebase.origin_ns;
        /* A loss that lasts beyond the end has still hit the recording. */
        if (event.kind == WATCH_MISSED && time_ns >= 0 && time_ns <= end_ns)
            event.duration_ns = MIN(event.duration_ns, end_ns - time_ns);
        if (event.kind == WATCH_WARNING)
            recording_warn(watched->recording, with_advice(watched->recording, event.text));
        else if (event.kind <= WATCH_MISSED && time_ns >= 0 && time_ns + event.duration_ns <= end_ns)
            write_event(watched, &event, time_ns);
    }
}

static int64_t take_calls(void *self)
{
    write_events(self, INT64_MAX);
    return QUIET_REST_NS;
}

static int finish_watch(void *self)
{
    struct watched *watched = self;
    char *failure = advise_on_failure(watched->recording, watch_finish(watched->watch)) < 0
                        ? string_copy(error_message())
                        : NULL;
    write_events(watched, timebase_limit_ns(&watched->recording->timebase));
    if (!failure && !watched->was_called)
        recording_warn_of_no_calls(watched->recording);
    int rc = failure ? fail(-ESRCH, "%s", failure) : 0;
    free(failure);
    return rc;
}

static void close_watch(void *self)
{
    struct watched *watched = self;
    watch_free(watched->watch);
    map_free(&watched->unseen_tracks);
    free(watched);
}

const struct record_source watch_source = {
    .plan = plan_watch,
    .open = open_watch,
    .follow = follow_program,
    .confirm = await_verdict,
    .round = take_calls,
    .finish = finish_watch,
    .close = close_watch,
};
