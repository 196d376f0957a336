#include "night/gap_merging.h"

static bool is_break(const struct event *gap)
{
    return gap->kind == EVENT_PAUSE || gap->kind == EVENT_RESUME || gap->kind == EVENT_DROPPED_MARKS ||
           gap->kind == EVENT_GARBLED;
}

void gaps_add_breaks(const event_array *gaps, interval_array *to)
{
    array_each (gap, gaps)
        if (is_break(gap))
            array_push(to, (struct interval){gap->time_ns, gap->time_ns + gap->duration_ns + 1});
}

static void merge(struct event *sum, const struct event *gap)
{
    int64_t end_ns = MAX(sum->time_ns + sum->duration_ns, gap->time_ns + gap->duration_ns);
    sum->time_ns = MIN(sum->time_ns, gap->time_ns);
    /* A stall's duration is its amount. */
    sum->duration_ns = MIN(end_ns - sum->time_ns,
                           gap->kind == EVENT_STALL ? sum->duration_ns + gap->duration_ns : INT64_MAX);
    sum->value += gap->value;
}

void gaps_write_merged(const event_array *gaps, const interval_array *kept, struct outlet *outlet)
{
    struct map closed_spans = {0}, latest_open_frames = {0}, numbers = {0};
    array_each (gap, gaps) {
        if (gap->kind == EVENT_SPAN_CLOSED)
            map_put(&closed_spans, gap->value, true);
        if (gap->kind == EVENT_FRAME_OPEN)
            map_put(&latest_open_frames, gap->track, (uint32_t)(gap - gaps->items) + 1);
    }
    event_array merged = {0};
    array_each (gap, gaps) {
        bool is_kept = intervals_touch(kept, gap->time_ns, gap->time_ns + gap->duration_ns);
        if (gap->kind == EVENT_KEPT || gap->kind == EVENT_SPAN_CLOSED ||
            (gap->kind == EVENT_SAVE && !is_kept) ||
            (gap->kind == EVENT_SPAN_OPENED && map_get(&closed_spans, gap->value)) ||
            (gap->kind == EVENT_FRAME_OPEN &&
             map_get(&latest_open_frames, gap->track) != gap - gaps->items + 1))
            continue;
        uint64_t key =
            map_key((uint32_t)intervals_first_after(kept, gap->time_ns), gap->track << 8 | gap->kind);
        bool may_merge = !is_kept && !is_break(gap) && gap->kind != EVENT_SPAN_OPENED;
        if (may_merge && map_get(&numbers, key)) {
            merge(&merged.items[map_get(&numbers, key) - 1], gap);
            continue;
        }
        array_push(&merged, *gap);
        if (may_merge)
            map_put(&numbers, key, (uint32_t)merged.count);
    }
    array_each (gap, &merged)
        outlet_event(outlet, gap);
    array_free(&merged);
    map_free(&closed_spans);
    map_free(&latest_open_frames);
    map_free(&numbers);
}
