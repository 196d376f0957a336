#include "analysis/frames/other_loops.h"

#include "analysis/frames/spikes.h"

/* `alone` has the marks of one loop and no others, so that a thousand runs take no thousand passes. */
static void add_loop(const struct selection *of_default, struct capture *alone, other_loop_array *loops)
{
    const struct query *chosen = of_default->query;
    struct query query = {.skip_ns = chosen->skip_ns, .start_ns = chosen->start_ns, .end_ns = chosen->end_ns};
    struct selection selection = {alone, &query, .windows = of_default->windows};
    if (selection_find_frames(&selection) >= 0) {
        struct other_loop loop = {alone->marks.items->track, selection.numbers.count,
                                  .hang = hang_find(&selection, 0)};
        struct baseline baseline;
        baseline_compute(&baseline, &selection.frames);
        array_each (number, &selection.numbers) {
            int64_t duration_ns = selection.frames.all.items[*number].duration_ns;
            loop.worst_ns = MAX(loop.worst_ns, duration_ns);
            loop.spikes +=
                chosen->budget_ns ? duration_ns > chosen->budget_ns : baseline_is_spike(&baseline, *number);
        }
        baseline_free(&baseline);
        if (loop.frames || loop.hang.is_stuck)
            array_push(loops, loop);
    }
    selection.windows = (interval_array){0};
    selection_free(&selection);
}

static int worst_first(const void *first, const void *second)
{
    const struct other_loop *a = first, *b = second;
    return a->hang.is_stuck != b->hang.is_stuck ? COMPARE(b->hang.is_stuck, a->hang.is_stuck)
           : a->worst_ns != b->worst_ns         ? COMPARE(b->worst_ns, a->worst_ns)
                                                : COMPARE(a->track, b->track);
}

void other_loops_find(const struct selection *selection, other_loop_array *loops)
{
    const struct capture *capture = selection->capture;
    const struct query *query = selection->query;
    const struct frame *opening = &selection->frames.opening;
    if (!opening->track || query->frame_thread || query->has_frame || query_picks_frames(query))
        return;
    size_t last = capture->marks.count;
    while (last && (capture->marks.items[last - 1].track != opening->track ||
                    capture->marks.items[last - 1].time_ns != opening->start_ns))
        last--;
    if (!last)
        return;
    const struct mark *own = &capture->marks.items[last - 1];
    ARRAY(struct mark) *by_track = memory_zeroed(capture->tracks.count, sizeof *by_track);
    array_each (mark, &capture->marks)
        if (mark->track != own->track && mark->source == own->source && mark->name == own->name)
            array_push(&by_track[mark->track], *mark);
    struct capture alone = *capture;
    for (size_t track = 0; track < capture->tracks.count; track++) {
        alone.marks.items = by_track[track].items;
        alone.marks.count = by_track[track].count;
        if (alone.marks.count)
            add_loop(selection, &alone, loops);
        array_free(&by_track[track]);
    }
    free(by_track);
    array_sort(loops, worst_first);
}
