#include "record/watched.h"

#include "base/units.h"

static uint32_t track_of(struct watched *watched, const struct watch_event *event, int64_t time_ns)
{
    uint32_t track = event->tid ? sampled_track(watched->sampled, event->tid, time_ns) : 0;
    track = track || !event->tid ? track : map_get(&watched->unseen_tracks, (uint64_t)event->tid);
    if (!track && event->tid) {
        track = writer_add_track(
            watched->writer,
            (struct track){.kind = TRACK_THREAD, .pid = event->pid, .tid = event->tid, .start_ns = time_ns});
        map_put(&watched->unseen_tracks, (uint64_t)event->tid, track);
    }
    return track;
}

static void write_event(struct watched *watched, const struct watch_event *event, int64_t time_ns)
{
    watched->was_called = true;
    struct event stored = {
        .track = track_of(watched, event, time_ns), .time_ns = time_ns, .duration_ns = event->duration_ns};
    if (event->kind == WATCH_MISSED) {
        stored.value = event->count;
        stored.kind = EVENT_DROPPED;
        writer_event(watched->writer, &stored);
        stored.kind = EVENT_DROPPED_MARKS;
    } else if (event->kind == WATCH_LONG_CALL) {
        stored.kind = EVENT_FRAME_OPEN;
    } else {
        stored.kind = EVENT_MARK;
        stored.subject = writer_text(watched->writer, watched_function(watched->options));
        stored.value = event->kind == WATCH_CALL ? MARK_CALL : MARK_FUNCTION;
    }
    writer_event(watched->writer, &stored);
}

void watched_round(struct watched *watched, int64_t end_ns)
{
    const struct judder_record_options *options = watched->options;
    /* Each new call makes the sampler look for new threads. Among thousands that takes longer than a frame,
     * so waiting for the calls to run out would never end. */
    int64_t start_ns = monotonic_ns();
    for (struct watch_event event = {0};
         watched->watch && event.time_ns <= start_ns && watch_next(watched->watch, &event);) {
        int64_t time_ns = event.time_ns - watched->origin_ns;
        if (event.kind == WATCH_WARNING && options->on_warning)
            options->on_warning(options->context, event.text);
        else if (event.kind <= WATCH_MISSED && time_ns >= 0 && time_ns + event.duration_ns <= end_ns)
            write_event(watched, &event, time_ns);
    }
}

void watched_free(struct watched *watched)
{
    if (watched->watch)
        watch_free(watched->watch);
    map_free(&watched->unseen_tracks);
}
