#include "analysis/query/coverage.h"

bool coverage_find_kept(const struct capture *capture, interval_array *kept)
{
    kept->count = 0;
    if (!capture_property(capture, PROPERTY_THINNED))
        array_push(kept, (struct interval){0, INT64_MAX});
    array_each (gap, &capture->gaps)
        if (gap->kind == EVENT_KEPT)
            array_push(kept, (struct interval){gap->time_ns,
                                               gap->value ? INT64_MAX : gap->time_ns + gap->duration_ns});
    intervals_merge(kept);
    return !kept->count || kept->items->start_ns || kept->items->end_ns < capture->duration_ns;
}

void coverage_add_left_out(const struct capture *capture, interval_array *to)
{
    interval_array kept = {0};
    coverage_find_kept(capture, &kept);
    intervals_subtract(&(interval_array){&(struct interval){0, capture->duration_ns}, 1, 0}, &kept, to);
    array_free(&kept);
}

struct frame coverage_of_frame(const interval_array *kept, const struct frame *frame)
{
    struct frame longest = {frame->start_ns, .track = frame->track};
    for (size_t at = intervals_first_after(kept, frame->start_ns);
         at < kept->count && kept->items[at].start_ns < frame_end_ns(frame); at++) {
        int64_t start_ns = MAX(kept->items[at].start_ns, frame->start_ns),
                duration_ns = MIN(kept->items[at].end_ns, frame_end_ns(frame)) - start_ns;
        if (duration_ns > longest.duration_ns)
            longest = (struct frame){start_ns, duration_ns, .track = frame->track};
    }
    return longest;
}

static int64_t end_of_totals(const struct capture *capture)
{
    int64_t end_ns = 0;
    array_each (block, &capture->totals)
        end_ns = MAX(end_ns, capture->is_complete ? capture->duration_ns : block->last_ns);
    return end_ns;
}

static int64_t length_until(const interval_array *intervals, int64_t end_ns)
{
    int64_t sum_ns = 0;
    array_each (interval, intervals)
        sum_ns += MAX(MIN(interval->end_ns, end_ns) - interval->start_ns, 0);
    return sum_ns;
}

struct coverage coverage_of(const struct selection *selection)
{
    const struct capture *capture = selection->capture;
    struct coverage coverage = {.frames = selection->numbers.count, .totals_ns = end_of_totals(capture)};
    intervals_intersect(&selection->windows, &selection->kept, &coverage.kept);
    array_each (stretch, &coverage.kept)
        stretch->end_ns = MIN(stretch->end_ns, MAX(capture->duration_ns, stretch->start_ns));
    coverage.kept_ns = length_until(&coverage.kept, capture->duration_ns);
    coverage.left_out_ns = length_until(&selection->windows, capture->duration_ns) - coverage.kept_ns;
    for (size_t position = 0; position < selection->numbers.count; position++) {
        coverage.detailed_frames += frame_has_detail(&selection->kept, selected_frame(selection, position));
        coverage.averaged_frames += selected_frame(selection, position)->is_averaged;
    }
    return coverage;
}

bool selection_has_totals(const struct selection *selection)
{
    const struct interval *window = selection->windows.items;
    return selection->is_thinned && selection->capture->totals.count &&
           !query_picks_frames(selection->query) && selection->windows.count == 1 && !window->start_ns &&
           window->end_ns >= selection->capture->duration_ns;
}

static void keep_frames_within(struct selection *selection, const interval_array *times)
{
    size_t kept = 0;
    array_each (number, &selection->numbers)
        if (frame_has_detail(times, &selection->frames.all.items[*number]))
            selection->numbers.items[kept++] = *number;
    selection->numbers.count = kept;
}

void selection_keep_to_detail(struct selection *selection)
{
    if (!selection->is_thinned)
        return;
    interval_array windows = {0};
    intervals_intersect(&selection->windows, &selection->kept, &windows);
    array_swap(&windows, &selection->windows);
    array_free(&windows);
    keep_frames_within(selection, &selection->kept);
}

void selection_keep_to_totals(struct selection *selection)
{
    keep_frames_within(selection,
                       &(interval_array){&(struct interval){0, end_of_totals(selection->capture)}, 1, 0});
}
