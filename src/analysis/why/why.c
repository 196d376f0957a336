#include "analysis/why/why.h"

#include "analysis/query/coverage.h"
#include "analysis/query/gaps.h"
#include "analysis/query/percentile.h"
#include "analysis/why/explaining.h"
#include "analysis/why/groups.h"
#include "analysis/why/other_uses.h"
#include "analysis/why/ranking.h"
#include "analysis/why/request_blame.h"
#include "analysis/why/request_fibers.h"
#include "analysis/why/shortages.h"
#include "base/error.h"
#include "base/units.h"

#include <errno.h>

#define OTHER_USES_REACH_NS (5 * SECOND_NS)

enum {
    LEVEL_SEARCH_FRAMES = 4096, /* a thinned capture has typical frames at least half as far apart */
};

struct inquiry {
    struct why *why;
    const struct selection *selection;
    const struct frame *frames;
    struct baseline baseline;
    struct typical_pool pool;
};

static bool overlaps(const interval_array *intervals, const struct frame *frame)
{
    return intervals_overlap(intervals, frame->start_ns, frame_end_ns(frame));
}

/* A part is explained if it would be a spike by itself. */
static void add_spike(struct inquiry *inquiry, struct spike spike, const struct frame *frame)
{
    const interval_array *kept = &inquiry->selection->kept;
    spike.seen = coverage_of_frame(kept, frame);
    spike.lacks_detail = !frame_has_detail(kept, frame) && spike.seen.duration_ns <= spike.threshold_ns;
    spike.seen.duration_ns = spike.lacks_detail ? 0 : spike.seen.duration_ns;
    array_push(&inquiry->why->spikes, spike);
}

/* Moves on into the slow phase, to a frame like it that has detail. */
static void add_level_change(struct inquiry *inquiry, struct level_change *change)
{
    const struct selection *selection = inquiry->selection;
    int64_t slow_ns = MAX(change->from_ns, change->to_ns);
    for (size_t step = 0; selection->is_thinned && step < LEVEL_SEARCH_FRAMES; step++) {
        size_t number = change->slow_frame + (change->to_ns > change->from_ns ? step : -step);
        if (number < selection->frames.all.count &&
            frame_has_detail(&selection->kept, &inquiry->frames[number]) &&
            llabs(inquiry->frames[number].duration_ns - slow_ns) <
                llabs(change->to_ns - change->from_ns) / 3) {
            change->slow_frame = number;
            break;
        }
    }
    const struct frame *frame = &inquiry->frames[change->slow_frame];
    add_spike(
        inquiry,
        (struct spike){change->slow_frame, change->fast_frame, frame->duration_ns, .threshold_ns = slow_ns},
        frame);
}

static void add_hang(struct inquiry *inquiry)
{
    const struct selection *selection = inquiry->selection;
    struct why *why = inquiry->why;
    if (selection->query->has_frame && selection->query->frame != selection->frames.all.count)
        return;
    const struct hang *hang = &why->hang_is;
    why->hang_is = hang_find(selection, why->threshold_ns);
    why->has_hang = hang->frame.track;
    if (why->has_hang)
        add_spike(inquiry,
                  (struct spike){hang->number, hang->number, hang->frame.duration_ns,
                                 .threshold_ns = why->threshold_ns},
                  &(struct frame){hang->frame.start_ns, hang_known_ns(selection->capture, &hang->frame),
                                  .track = hang->frame.track});
}

static void find_spikes(struct inquiry *inquiry)
{
    const struct selection *selection = inquiry->selection;
    const struct query *query = selection->query;
    struct why *why = inquiry->why;
    const struct baseline *baseline = &inquiry->baseline;
    interval_array lossy = {0}, stalled = {0};
    gaps_add_lossy(selection->capture, &lossy);
    gaps_add_stalled(selection->capture, &stalled);
    intervals_merge(&lossy);
    intervals_merge(&stalled);

    size_t only = query->frame,
           count = query->has_frame ? only < selection->frames.all.count : selection->numbers.count;
    const size_t *numbers = query->has_frame ? &only : selection->numbers.items;
    why->threshold_ns =
        query->budget_ns || !count ? query->budget_ns : baseline_threshold(baseline, numbers[count / 2]);
    for (size_t i = 0; i < count; i++) {
        const struct frame *frame = &inquiry->frames[numbers[i]];
        if (!query->has_frame && !(query->budget_ns ? frame->duration_ns > query->budget_ns
                                                    : baseline_is_spike(baseline, numbers[i])))
            continue;
        int64_t threshold_ns = query->budget_ns ? query->budget_ns : baseline_threshold(baseline, numbers[i]);
        why->threshold_ns = MIN(why->threshold_ns, threshold_ns);
        add_spike(inquiry,
                  (struct spike){numbers[i], numbers[i], frame->duration_ns, baseline->levels_ns[numbers[i]],
                                 threshold_ns, .lacks_events = overlaps(&lossy, frame),
                                 .has_stall = overlaps(&stalled, frame),
                                 .is_in_pattern = baseline_is_in_pattern(baseline, numbers[i]) &&
                                                  frame->duration_ns > threshold_ns},
                  frame);
    }
    if (count)
        baseline_find_changes(baseline, numbers[0], numbers[count - 1], &why->level_changes);
    /* These are explained along with the spikes, and set apart afterwards. */
    array_each (change, &why->level_changes)
        add_level_change(inquiry, change);
    add_hang(inquiry);
    if (why->spikes.count)
        typical_pool_fill(&inquiry->pool, &lossy);
    array_free(&lossy);
    array_free(&stalled);
}

static void gather_other_uses(struct why *why, const struct selection *selection)
{
    interval_array around = {0};
    array_each (spike, &why->spikes)
        array_push(&around, (struct interval){spike->seen.start_ns - OTHER_USES_REACH_NS,
                                              frame_end_ns(&spike->seen) + OTHER_USES_REACH_NS});
    intervals_merge(&around);
    other_uses_gather(&why->paths, selection, &around);
    array_free(&around);
}

static int compare_spikes(const void *first, const void *second)
{
    const struct spike *a = first, *b = second;
    return a->duration_ns != b->duration_ns ? COMPARE(b->duration_ns, a->duration_ns)
                                            : COMPARE(a->frame, b->frame);
}

static void find_and_explain(struct why *why, const struct selection *selection)
{
    struct inquiry inquiry = {why, selection, selection->frames.all.items,
                              .pool = {selection, &inquiry.baseline, .period_ns = why->paths.period_ns}};
    baseline_compute(&inquiry.baseline, &selection->frames);
    if (!selection->query->budget_ns)
        baseline_add_patterns(&inquiry.baseline);
    find_spikes(&inquiry);
    if (why->spikes.count) {
        find_request_fibers(why, selection);
        gather_other_uses(why, selection);
        explain_spikes(why, &inquiry.pool);
    }
    array_free(&inquiry.pool.numbers);
    baseline_free(&inquiry.baseline);
    settle_causes(why);
    blame_requests(why, selection);
    blame_shortages(why);
}

int why_compute(struct why *why, const struct selection *selection)
{
    const struct query *query = selection->query;
    bool asks_for_hang = query->has_frame && query->frame == selection->frames.all.count;
    int rc = query->has_frame && !asks_for_hang ? selection_check_frame(selection, query->frame) : 0;
    if (rc >= 0 && query->has_frame && !asks_for_hang &&
        selection_lacks_frame(selection, &selection->frames.all.items[query->frame]))
        rc = fail(-ERANGE, "frame %zu was trimmed from %s", (size_t)query->frame, selection->capture->path);
    if (rc < 0)
        return rc;
    *why = (struct why){0};
    profile_paths_start(&why->paths, selection->capture, selection->frames.function);
    if (!selection->numbers.count && selection->frames.all.count)
        return 0;
    i64_array sorted = {0};
    selection_sorted_durations(selection, &sorted);
    why->typical_ns = sorted.count ? percentile_of_sorted(sorted.items, sorted.count, 50) : 0;
    array_free(&sorted);

    why->paths.has_sparse_frames = selection->is_thinned || why->typical_ns < why->paths.period_ns;
    find_and_explain(why, selection);
    if (asks_for_hang && !why->has_hang) {
        why_free(why);
        return selection_check_frame(selection, query->frame);
    }
    if (why->has_hang)
        why->hang = why->spikes.items[--why->spikes.count];
    why->spikes.count -= why->level_changes.count;
    for (size_t i = 0; i < why->level_changes.count; i++)
        array_push(&why->slow_levels, why->spikes.items[why->spikes.count + i]);
    array_sort(&why->spikes, compare_spikes);
    group_spikes(why, &selection->frames);
    return 0;
}

void why_free(struct why *why)
{
    array_each (spike, &why->spikes)
        array_free(&spike->causes);
    array_each (spike, &why->slow_levels)
        array_free(&spike->causes);
    array_free(&why->slow_levels);
    array_free(&why->hang.causes);
    array_each (group, &why->groups) {
        array_free(&group->spikes);
        array_free(&group->frames);
    }
    array_free(&why->links);
    array_free(&why->spikes);
    array_free(&why->groups);
    array_free(&why->level_changes);
    profile_paths_free(&why->paths);
}
