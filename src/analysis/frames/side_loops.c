#include "analysis/frames/side_loops.h"

#include "analysis/frames/hang.h"
#include "analysis/frames/spikes.h"
#include "analysis/loops/capture_loops.h"
#include "analysis/query/percentile.h"

enum {
    MAX_SIDE_LOOPS = 32,
    MINOR_WEIGHT = 16, /* times less than the main loop's */
};

static void count_spikes(const struct selection *selection, int64_t budget_ns, struct side_loop *side)
{
    struct baseline baseline;
    i64_array sorted = {0};
    baseline_compute(&baseline, &selection->frames);
    array_each (number, &selection->numbers) {
        int64_t duration_ns = selection->frames.all.items[*number].duration_ns;
        side->spikes += budget_ns ? duration_ns > budget_ns : baseline_is_spike(&baseline, *number);
        side->misses += side->period_ns && duration_ns > side->period_ns;
    }
    selection_sorted_durations(selection, &sorted);
    side->typical_ns = percentile_of_sorted(sorted.items, sorted.count, 50);
    side->worst_ns = *array_last(&sorted);
    array_free(&sorted);
    baseline_free(&baseline);
}

static bool shares_thread(const struct frames *frames, const bool *has_frames)
{
    array_each (frame, &frames->all)
        if (has_frames[frame->track])
            return true;
    return false;
}

/* Beside marks, a loop without a pace of its own most likely works for them. */
static bool is_notable(const struct selection *of_frames, const struct loop_facts *main,
                       const struct loop_facts *loop, const struct side_loop *side)
{
    bool is_busy = side->typical_ns >= loop->period_ns / 50;
    if (!loop->weight)
        return false;
    if (loop->period_ns && (loop->is_audio || is_busy))
        return true;
    return of_frames->frames.are_turns &&
           (side->hang_ns || loop == main || (side->spikes && loop->weight >= main->weight / MINOR_WEIGHT));
}

static void add_loop(const struct selection *of_frames, const struct capture_loops *found,
                     const struct loop_facts *loop, const bool *has_frames, side_loop_array *loops)
{
    const struct query *chosen = of_frames->query;
    struct frames frames = {.capture = of_frames->capture};
    frames_take_turns(&frames, of_frames->capture, found, loop, NULL);
    struct query query = {.known_frames = &frames,
                          .skip_ns = chosen->skip_ns,
                          .start_ns = chosen->start_ns,
                          .end_ns = chosen->end_ns};
    struct selection selection = {of_frames->capture, &query, .windows = of_frames->windows};
    if (!shares_thread(&frames, has_frames) && selection_find_frames(&selection) >= 0 &&
        selection.numbers.count) {
        struct hang hang = frames.opening.track ? hang_find(&selection, 0) : (struct hang){0};
        struct side_loop side = {string_copy(loop->name), loop->period_ns, .frames = selection.numbers.count,
                                 .hang_ns = hang.is_stuck ? hang.frame.duration_ns : 0};
        count_spikes(&selection, chosen->budget_ns, &side);
        side.is_notable = is_notable(of_frames, found->all.items, loop, &side);
        array_push(loops, side);
    }
    selection.windows = (interval_array){0};
    selection_free(&selection);
    frames_free(&frames);
}

void side_loops_find(const struct selection *selection, side_loop_array *loops)
{
    struct capture *capture = selection->capture;
    /* The viewer brings its frames, and asks too often for a pass over all waits. */
    if (selection->query->has_frame || selection->query->known_frames ||
        query_picks_frames(selection->query) || capture->tracks.count < 3)
        return;
    struct capture_loops own = {0}, *found = selection->frames.progress.found ?: &own;
    if (found == &own)
        capture_loops_update(found, capture);
    bool *has_frames = memory_zeroed(capture->tracks.count, sizeof *has_frames);
    array_each (frame, &selection->frames.all)
        has_frames[frame->track] = true;
    for (size_t at = 0; at < MIN(found->all.count, MAX_SIDE_LOOPS); at++)
        add_loop(selection, found, &found->all.items[at], has_frames, loops);
    free(has_frames);
    capture_loops_free(&own);
}

void side_loops_free(side_loop_array *loops)
{
    array_each (loop, loops)
        free(loop->name);
    array_free(loops);
}
