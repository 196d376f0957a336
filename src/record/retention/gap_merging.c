#include "record/retention/gap_merging.h"

void gaps_drop_void(event_array *gaps, const i64_array *frame_ends_ns)
{
    struct map closed_spans = {0};
    array_each (gap, gaps)
        if (gap->kind == EVENT_SPAN_CLOSED)
            map_put(&closed_spans, gap->value, true);
    size_t kept = 0;
    array_each (gap, gaps) {
        bool has_ended =
            gap->kind == EVENT_FRAME_OPEN
                ? gap->track < frame_ends_ns->count && frame_ends_ns->items[gap->track] > gap->time_ns
                : gap->kind == EVENT_SPAN_OPENED && map_get(&closed_spans, gap->value);
        if (!has_ended && gap->kind != EVENT_SPAN_CLOSED && gap->kind != EVENT_KEPT &&
            gap->kind != EVENT_SAVE)
            gaps->items[kept++] = *gap;
    }
    gaps->count = kept;
    map_free(&closed_spans);
}

static bool is_of_pause(const struct event *gap)
{
    return gap->kind == EVENT_PAUSE || gap->kind == EVENT_RESUME;
}

static bool is_break(const struct event *gap)
{
    return is_of_pause(gap) || gap->kind == EVENT_STOP || gap->kind == EVENT_DROPPED_MARKS ||
           gap->kind == EVENT_GARBLED;
}

/* Returns whether `gap` has become part of the one before it. A pause and the resume before it cancel out. */
static bool merge(struct event *before, const struct event *gap)
{
    if (is_of_pause(gap)) {
        bool cancels = before->kind == EVENT_RESUME && gap->kind == EVENT_PAUSE;
        before->kind = cancels ? EVENT_KINDS : before->kind;
        return cancels;
    }
    int64_t end_ns = MAX(before->time_ns + before->duration_ns, gap->time_ns + gap->duration_ns);
    before->time_ns = MIN(before->time_ns, gap->time_ns);
    /* A stall's duration is its amount. */
    before->duration_ns = MIN(end_ns - before->time_ns,
                              gap->kind == EVENT_STALL ? before->duration_ns + gap->duration_ns : INT64_MAX);
    before->value += gap->value;
    return true;
}

void gaps_write_merged(const event_array *gaps, const interval_array *kept, size_t most_breaks,
                       bool joins_tracks, interval_array *breaks, struct thinned_writer *thinned)
{
    const struct capture_track *tracks = thinned->dictionary->capture->tracks.items;
    size_t break_count = 0;
    array_each (gap, gaps)
        break_count += is_break(gap);
    struct map latest = {0};
    event_array merged = {0};
    array_each (original, gaps) {
        struct event copy = *original, *gap = &copy;
        if (gap->kind == EVENT_SHORTAGE &&
            !intervals_touch(kept, gap->time_ns, gap->time_ns + gap->duration_ns))
            continue;
        bool is_loss = !is_break(gap) && gap->kind != EVENT_SPAN_OPENED && gap->kind != EVENT_FRAME_OPEN,
             may_merge = (is_loss || (is_break(gap) && break_count > most_breaks)) &&
                         !intervals_touch(kept, gap->time_ns, gap->time_ns + gap->duration_ns);
        gap->track = is_loss && may_merge && joins_tracks ? 0 : gap->track;
        uint64_t key =
            map_key((uint32_t)intervals_first_after(kept, gap->time_ns),
                    is_of_pause(gap) ? tracks[gap->track].is.process << 8 : gap->track << 8 | gap->kind);
        uint32_t before = may_merge ? map_get(&latest, key) : 0;
        if (before && merge(&merged.items[before - 1], gap))
            continue;
        array_push(&merged, *gap);
        if (may_merge)
            map_put(&latest, key, (uint32_t)merged.count);
    }
    array_each (gap, &merged) {
        if (is_break(gap))
            array_push(breaks, (struct interval){gap->time_ns, gap->time_ns + gap->duration_ns + 1});
        if (gap->kind != EVENT_KINDS)
            thinned_writer_event(thinned, gap);
    }
    array_free(&merged);
    map_free(&latest);
}
