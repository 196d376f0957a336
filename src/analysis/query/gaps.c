#include "analysis/query/gaps.h"

struct losses gaps_sum(const struct capture *capture, const interval_array *windows, const bool *chosen)
{
    uint64_t sums[EVENT_INTEGER] = {0};
    array_each (gap, &capture->gaps)
        if ((!chosen || !gap->track || chosen[gap->track]) &&
            intervals_touch(windows, gap->time_ns, gap->time_ns + gap->duration_ns))
            sums[gap->kind] += gap->kind == EVENT_STALL ? (uint64_t)gap->duration_ns : gap->value;
    return (struct losses){sums[EVENT_DROPPED],      sums[EVENT_GARBLED],        sums[EVENT_STRAY_ENDS],
                           sums[EVENT_BAD_SPANS],    (int64_t)sums[EVENT_STALL], sums[EVENT_MISSED_SAMPLES],
                           sums[EVENT_UNKNOWN_FREES]};
}

static void add_kind(const struct capture *capture, enum event_kind kind, const bool *chosen,
                     interval_array *to)
{
    array_each (gap, &capture->gaps)
        if (gap->kind == kind && (!chosen || !gap->track || chosen[gap->track]))
            array_push(to, (struct interval){gap->time_ns, gap->time_ns + MAX(gap->duration_ns, 1)});
}

void gaps_add_lossy(const struct capture *capture, interval_array *to)
{
    add_kind(capture, EVENT_DROPPED, NULL, to);
    add_kind(capture, EVENT_GARBLED, NULL, to);
}

void gaps_add_trimmed(const struct capture *capture, interval_array *to)
{
    add_kind(capture, EVENT_TRIMMED, NULL, to);
}

void gaps_add_stalled(const struct capture *capture, interval_array *to)
{
    add_kind(capture, EVENT_STALL, NULL, to);
}

void gaps_add_unmarked(const struct capture *capture, const bool *chosen, interval_array *to)
{
    add_kind(capture, EVENT_DROPPED_MARKS, chosen, to);
    add_kind(capture, EVENT_GARBLED, chosen, to);
    add_kind(capture, EVENT_DAMAGE, NULL, to);
}

void gaps_add_stopped(const struct capture *capture, const bool *chosen, interval_array *to)
{
    struct map processes = {0}; /* of the chosen tracks */
    array_each (gap, &capture->gaps) {
        if (gap->kind != EVENT_STOP)
            continue;
        if (chosen && !processes.count)
            for (uint32_t track = 0; track < capture->tracks.count; track++)
                if (!track || chosen[track])
                    map_put(&processes, capture->tracks.items[track].is.process, true);
        if (!chosen || map_get(&processes, capture->tracks.items[gap->track].is.process))
            array_push(to, (struct interval){gap->time_ns, gap->time_ns + MAX(gap->duration_ns, 1)});
    }
    map_free(&processes);
}

/* The resume may have lain in a damaged block, and then a later mark of the process proves it. */
static int64_t latest_resume_ns(const struct capture *capture, uint32_t process, int64_t pause_ns)
{
    int64_t latest_ns = MAX(capture->duration_ns, pause_ns + 1);
    if (capture->damaged_blocks)
        array_each (mark, &capture->marks)
            if (mark->time_ns > pause_ns && mark->source <= MARK_PRESENT &&
                capture->tracks.items[mark->track].is.process == process)
                latest_ns = MIN(latest_ns, mark->time_ns);
    return latest_ns;
}

void gaps_add_paused(const struct capture *capture, const bool *chosen, interval_array *to)
{
    const uint32_t running = UINT32_MAX;
    struct map states = {0}; /* by process: `running`, or the number of its open pause in `to` */
    for (uint32_t track = 0; track < capture->tracks.count; track++)
        if (!track || !chosen || chosen[track])
            map_put(&states, capture->tracks.items[track].is.process, running);
    array_each (gap, &capture->gaps) {
        uint32_t process = capture->tracks.items[gap->track].is.process;
        uint32_t state = map_get(&states, process);
        if (gap->kind == EVENT_PAUSE && state &&
            (state == running || to->items[state - 1].end_ns < gap->time_ns)) {
            array_push(to, (struct interval){gap->time_ns, latest_resume_ns(capture, process, gap->time_ns)});
            map_put(&states, process, (uint32_t)to->count);
        } else if (gap->kind == EVENT_RESUME && state && state != running) {
            struct interval *pause = &to->items[state - 1];
            pause->end_ns = MIN(pause->end_ns, MAX(gap->time_ns, pause->start_ns + 1));
            map_put(&states, process, running);
        }
    }
    map_free(&states);
}
