#include "analysis/frames/frame_stops.h"

#define EVERY_PROCESS (UINT64_C(1) << 32)

static void add_stop(struct frame_stops *stops, uint64_t process, const struct event *stop)
{
    uint32_t number = map_get(&stops->numbers, process);
    if (!number) {
        array_push(&stops->times, (interval_array){0});
        map_put(&stops->numbers, process, number = (uint32_t)stops->times.count);
    }
    array_push(&stops->times.items[number - 1],
               (struct interval){stop->time_ns, stop->time_ns + MAX(stop->duration_ns, 1)});
}

struct frame_stops frame_stops_of(const struct capture *capture)
{
    struct frame_stops stops = {0};
    array_each (gap, &capture->gaps) {
        if (gap->kind != EVENT_STOP)
            continue;
        add_stop(&stops, capture->tracks.items[gap->track].is.process, gap);
        add_stop(&stops, EVERY_PROCESS, gap);
        stops.count++;
    }
    array_each (times, &stops.times)
        intervals_merge(times);
    return stops;
}

bool stops_spoil_frame(const interval_array *stops, int64_t start_ns, int64_t end_ns)
{
    int64_t stopped_ns = 0;
    for (size_t at = intervals_first_after(stops, start_ns);
         at < stops->count && stops->items[at].start_ns < end_ns; at++)
        stopped_ns += MIN(stops->items[at].end_ns, end_ns) - MAX(stops->items[at].start_ns, start_ns);
    return stop_spoils_frame(stopped_ns, end_ns - start_ns);
}

bool frame_stops_hit(const struct frame_stops *stops, const struct capture *capture,
                     const struct frame *frame)
{
    if (!stops->count)
        return false;
    uint32_t number = map_get(&stops->numbers,
                              frame->track ? capture->tracks.items[frame->track].is.process : EVERY_PROCESS);
    return number && stops_spoil_frame(&stops->times.items[number - 1], frame->start_ns, frame_end_ns(frame));
}

void frame_stops_free(struct frame_stops *stops)
{
    array_each (times, &stops->times)
        array_free(times);
    array_free(&stops->times);
    map_free(&stops->numbers);
}
