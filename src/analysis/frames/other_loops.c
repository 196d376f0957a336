#include "analysis/frames/other_loops.h"

#include "analysis/frames/moving_loops.h"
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

/* A loop that moves between threads is listed under the first of them. */
static void sort_out_marks(struct capture *capture, const struct mark *own, bool does_own_move,
                           mark_array *by_track)
{
    struct map numbers = {0};
    ARRAY(mark_array) by_process = {0};
    array_each (mark, &capture->marks) {
        uint32_t process = capture->tracks.items[mark->track].is.process;
        if (mark->source != own->source || mark->name != own->name || mark->track == own->track)
            continue;
        if (process == capture->tracks.items[own->track].is.process) {
            if (!does_own_move)
                array_push(&by_track[mark->track], *mark);
            continue;
        }
        uint32_t number = map_get(&numbers, process) ?: (uint32_t)by_process.count + 1;
        map_put(&numbers, process, number);
        array_extend(&by_process, number);
        array_push(&by_process.items[number - 1], *mark);
    }
    array_each (marks, &by_process) {
        bool moves = marks_are_one_loop(capture, marks);
        array_each (mark, marks)
            array_push(&by_track[moves ? marks->items->track : mark->track], *mark);
        array_free(marks);
    }
    array_free(&by_process);
    map_free(&numbers);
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
    mark_array *by_track = memory_zeroed(capture->tracks.count, sizeof *by_track);
    sort_out_marks(selection->capture, own, selection->frames.progress.moves, by_track);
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
