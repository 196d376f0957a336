#include "analysis/why.h"

#include "analysis/alloc_blame.h"
#include "analysis/coverage.h"
#include "analysis/gaps.h"
#include "analysis/gc_blame.h"
#include "analysis/ordinary.h"
#include "analysis/other_uses.h"
#include "analysis/percentile.h"
#include "analysis/stack_blame.h"
#include "analysis/verdicts.h"
#include "analysis/zone_blame.h"
#include "base/error.h"
#include "base/units.h"

#include <errno.h>

#define OTHER_USES_REACH_NS (5 * SECOND_NS)

enum {
    /* These bound memory, however many spikes there are. */
    BATCH_ZONE_LEDGERS = 512,
    BATCH_LEDGERS = 4096,
    LEVEL_SEARCH_FRAMES = 4096, /* a thinned capture has typical frames at least half as far apart */
};

struct inquiry {
    struct why *why;
    const struct selection *selection;
    const struct frame *frames;
    struct ordinary ordinary;
};

struct batch {
    ARRAY(struct ledger) ledgers;
    size_t with_zones;
    struct map ledger_of_frame;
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
    struct baseline baseline;
    baseline_compute(&baseline, &selection->frames);
    interval_array lossy = {0}, stalled = {0};
    gaps_add_lossy(selection->capture, &lossy);
    gaps_add_stalled(selection->capture, &stalled);
    intervals_merge(&lossy);
    intervals_merge(&stalled);

    size_t only = query->frame,
           count = query->has_frame ? only < selection->frames.all.count : selection->numbers.count;
    const size_t *numbers = query->has_frame ? &only : selection->numbers.items;
    why->threshold_ns =
        query->budget_ns || !count ? query->budget_ns : baseline_threshold(&baseline, numbers[count / 2]);
    for (size_t i = 0; i < count; i++) {
        const struct frame *frame = &inquiry->frames[numbers[i]];
        if (!query->has_frame && !(query->budget_ns ? frame->duration_ns > query->budget_ns
                                                    : baseline_is_spike(&baseline, numbers[i])))
            continue;
        int64_t threshold_ns =
            query->budget_ns ? query->budget_ns : baseline_threshold(&baseline, numbers[i]);
        why->threshold_ns = MIN(why->threshold_ns, threshold_ns);
        add_spike(inquiry,
                  (struct spike){numbers[i], numbers[i], frame->duration_ns, baseline.levels_ns[numbers[i]],
                                 threshold_ns, .lacks_events = overlaps(&lossy, frame),
                                 .has_stall = overlaps(&stalled, frame)},
                  frame);
    }
    if (count)
        baseline_find_changes(&baseline, numbers[0], numbers[count - 1], &why->level_changes);
    /* These are explained along with the spikes, and set apart afterwards. */
    array_each (change, &why->level_changes)
        add_level_change(inquiry, change);
    add_hang(inquiry);
    if (why->spikes.count)
        ordinary_find(&inquiry->ordinary, selection, &baseline, &lossy);
    array_free(&lossy);
    array_free(&stalled);
    baseline_free(&baseline);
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

static const struct ledger *ledger_for(struct batch *batch, size_t key, const struct frame *frame,
                                       bool wants_cells)
{
    uint32_t number = map_get(&batch->ledger_of_frame, key);
    if (!number)
        map_put(&batch->ledger_of_frame, key, number = (uint32_t)batch->ledgers.count + 1);
    array_extend(&batch->ledgers, number);
    struct ledger *ledger = &batch->ledgers.items[number - 1];
    ledger->frame = frame;
    batch->with_zones += wants_cells && !ledger->wants_cells;
    ledger->wants_cells |= wants_cells;
    return ledger;
}

static const struct ledger *ledger_of(struct batch *batch, const struct inquiry *inquiry, size_t frame,
                                      bool wants_cells)
{
    return ledger_for(batch, frame, &inquiry->frames[frame], wants_cells);
}

static void explain(struct inquiry *inquiry, struct batch *batch, struct spike *spike)
{
    struct typical_frames typical = ordinary_typical_near(&inquiry->ordinary, spike->around),
                          alike = ordinary_alike_near(&inquiry->ordinary, spike->around, &typical);
    const struct ledger *ledgers[TYPICAL_FRAMES], *sampled_ledgers[SAMPLED_FRAMES];
    double sum_ns = 0;
    for (size_t i = 0; i < typical.count; i++) {
        ledgers[i] = ledger_of(batch, inquiry, typical.numbers[i], true);
        sum_ns += (double)ledgers[i]->frame->duration_ns;
    }
    spike->typical_ns = typical.count ? (int64_t)(sum_ns / (double)typical.count) : spike->duration_ns;
    /* A hang in the very first frame is held against nothing. */
    const struct ledger nothing = {.frame = &(struct frame){.track = spike->seen.track}};
    bool is_alone = !typical.count && spike->frame == inquiry->selection->frames.all.count;
    if (is_alone) {
        ledgers[0] = sampled_ledgers[0] = &nothing;
        spike->typical_ns = 0;
    }
    struct comparison comparison = {&inquiry->why->paths,
                                    ledger_for(batch, spike->frame, &spike->seen, true),
                                    ledgers,
                                    typical.count + is_alone,
                                    spike->typical_ns,
                                    inquiry->selection->chosen};
    blame_zones(&comparison, &spike->by_zone);
    spike->pacing_ns = remove_pacing_wait(&spike->by_zone, &comparison);

    struct comparison by_samples = comparison;
    by_samples.typical = sampled_ledgers;
    by_samples.typical_count = alike.count + is_alone;
    for (size_t i = 0; i < alike.count; i++)
        sampled_ledgers[i] = ledger_of(batch, inquiry, alike.numbers[i], false);
    blame_stacks(&by_samples, &spike->by_zone, &spike->causes);
    if (spike->causes.count)
        spike->pacing_ns = remove_pacing_wait(&spike->causes, &by_samples);
    blame_allocations(&comparison, &spike->by_zone, &spike->causes);
    blame_collections(&comparison, &spike->by_zone);
    if (spike->causes.count)
        blame_collections(&comparison, &spike->causes);
}

/* Returns the position after the last spike that it took. */
static size_t explain_batch(struct inquiry *inquiry, size_t first)
{
    struct why *why = inquiry->why;
    struct batch batch = {0};
    size_t end = first;
    for (; end < why->spikes.count && batch.with_zones < BATCH_ZONE_LEDGERS &&
           batch.ledgers.count < BATCH_LEDGERS;
         end++) {
        const struct spike *spike = &why->spikes.items[end];
        if (spike->lacks_detail)
            continue;
        struct typical_frames typical = ordinary_typical_near(&inquiry->ordinary, spike->around),
                              alike = ordinary_alike_near(&inquiry->ordinary, spike->around, &typical);
        ledger_for(&batch, spike->frame, &spike->seen, true);
        for (size_t i = 0; i < typical.count; i++)
            ledger_of(&batch, inquiry, typical.numbers[i], true);
        for (size_t i = 0; i < alike.count; i++)
            ledger_of(&batch, inquiry, alike.numbers[i], false);
    }
    ledgers_fill(batch.ledgers.items, batch.ledgers.count, inquiry->selection->capture, &why->paths);
    for (size_t position = first; position < end; position++)
        if (!why->spikes.items[position].lacks_detail)
            explain(inquiry, &batch, &why->spikes.items[position]);
    array_each (ledger, &batch.ledgers)
        ledger_free(ledger);
    array_free(&batch.ledgers);
    map_free(&batch.ledger_of_frame);
    return end;
}

static int compare_spikes(const void *first, const void *second)
{
    const struct spike *a = first, *b = second;
    return a->duration_ns != b->duration_ns ? COMPARE(b->duration_ns, a->duration_ns)
                                            : COMPARE(a->frame, b->frame);
}

static int compare_groups(const void *first, const void *second)
{
    const struct spike_group *a = first, *b = second;
    int order = COMPARE(b->excess_ns + b->unseen_ns, a->excess_ns + a->unseen_ns);
    return order ? order : COMPARE(a->spikes.items[0], b->spikes.items[0]);
}

/* The first, unless the thread was preempted inside work that would have made a spike by itself. */
static const struct cause *main_cause(const struct spike *spike)
{
    const struct cause *first = &spike->causes.items[0];
    if (first->culprit.kind != CAUSE_PREEMPTED || spike->causes.count < 2)
        return first;
    const struct culprit *work = &first[1].culprit;
    bool is_inside = work->function.path && work->function.path == first->culprit.function.path;
    return is_inside && 3 * work->excess_ns >= first->culprit.excess_ns &&
                   spike->typical_ns + work->excess_ns > spike->threshold_ns
               ? first + 1
               : first;
}

static void group_spikes(struct why *why)
{
    struct map numbers = {0};
    array_each (spike, &why->spikes) {
        if (!spike->causes.count)
            continue;
        const struct cause *cause = main_cause(spike);
        const struct culprit *culprit = &cause->culprit;
        uint32_t name = culprit->function.path ? why->paths.functions.all.items[culprit->function.path].name
                                               : why->paths.zones.all.items[culprit->zone.path].name;
        /* The scheduler is one cause, whatever it interrupted. */
        uint64_t key = map_key(culprit->kind, culprit->kind == CAUSE_PREEMPTED ? 0 : name);
        if (!map_get(&numbers, key))
            map_put(&numbers, key, (uint32_t)why->groups.count + 1);
        array_extend(&why->groups, map_get(&numbers, key));
        struct spike_group *group = &why->groups.items[map_get(&numbers, key) - 1];
        group->culprit = group->spikes.count ? group->culprit : culprit;
        array_push(&group->spikes, spike);
        group->excess_ns += cause->culprit.excess_ns;
        group->unseen_ns += spike->duration_ns - spike->seen.duration_ns;
    }
    map_free(&numbers);
    array_sort(&why->groups, compare_groups);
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
    ledger_paths_start(&why->paths, selection->capture, selection->frames.function);
    if (!selection->numbers.count && selection->frames.all.count)
        return 0;
    i64_array sorted = {0};
    selection_sorted_durations(selection, &sorted);
    why->typical_ns = sorted.count ? percentile_of_sorted(sorted.items, sorted.count, 50) : 0;
    array_free(&sorted);

    struct inquiry inquiry = {why, selection, selection->frames.all.items, {0}};
    find_spikes(&inquiry);
    if (why->spikes.count && (selection->is_thinned || why->typical_ns < why->paths.period_ns))
        gather_other_uses(why, selection);
    for (size_t next = 0; next < why->spikes.count;)
        next = explain_batch(&inquiry, next);
    array_free(&inquiry.ordinary.numbers);
    settle_causes(why);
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
    group_spikes(why);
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
    array_each (group, &why->groups)
        array_free(&group->spikes);
    array_free(&why->spikes);
    array_free(&why->groups);
    array_free(&why->level_changes);
    ledger_paths_free(&why->paths);
}
