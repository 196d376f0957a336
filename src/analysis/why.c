#include "analysis/why.h"

#include "analysis/gaps.h"
#include "analysis/percentile.h"
#include "analysis/zone_blame.h"

enum {
    NEARBY_FRAMES = 31,
    TYPICAL_FRAMES = 15, /* the middle ones of those, by length */
    BATCH_LEDGERS = 512, /* bounds memory, however many spikes there are */
};

typedef ARRAY(size_t) number_array;

struct inquiry {
    struct why *why;
    const struct selection *selection;
    const struct frame *frames;
    number_array ordinary; /* frames that may stand for typical ones, ascending */
};

struct typical_frames {
    size_t numbers[NEARBY_FRAMES], count;
};

struct batch {
    ARRAY(struct ledger) ledgers;
    struct map ledger_of_frame;
};

static bool overlaps(const interval_array *intervals, const struct frame *frame)
{
    return intervals_overlap(intervals, frame->start_ns, frame_end_ns(frame));
}

/* Frames within the budget if there are any, and whole ones if there are any. */
static void find_ordinary(struct inquiry *inquiry, const struct baseline *baseline,
                          const interval_array *lossy)
{
    const struct selection *selection = inquiry->selection;
    for (int leniency = 0; leniency < 3 && !inquiry->ordinary.count; leniency++) {
        int64_t budget_ns = leniency ? 0 : selection->query->budget_ns;
        for (size_t number = 0; number < selection->frames.all.count; number++) {
            const struct frame *frame = &inquiry->frames[number];
            if (frame->start_ns >= selection->query->skip_ns &&
                (!budget_ns || frame->duration_ns <= budget_ns) &&
                (leniency == 2 || !overlaps(lossy, frame)) && !baseline_is_spike(baseline, number))
                array_push(&inquiry->ordinary, number);
        }
    }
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

    size_t only = query->frame, count = query->has_frame ? 1 : selection->numbers.count;
    const size_t *numbers = query->has_frame ? &only : selection->numbers.items;
    why->threshold_ns =
        query->budget_ns ? query->budget_ns : baseline_threshold(&baseline, numbers[count / 2]);
    for (const size_t *number = numbers; number < numbers + count; number++) {
        const struct frame *frame = &inquiry->frames[*number];
        if (!query->has_frame && !(query->budget_ns ? frame->duration_ns > query->budget_ns
                                                    : baseline_is_spike(&baseline, *number)))
            continue;
        int64_t threshold_ns = query->budget_ns ? query->budget_ns : baseline_threshold(&baseline, *number);
        why->threshold_ns = MIN(why->threshold_ns, threshold_ns);
        array_push(&why->spikes, (struct spike){.frame = *number,
                                                .duration_ns = frame->duration_ns,
                                                .threshold_ns = threshold_ns,
                                                .lacks_events = overlaps(&lossy, frame),
                                                .has_stall = overlaps(&stalled, frame)});
    }
    if (why->spikes.count)
        find_ordinary(inquiry, &baseline, &lossy);
    baseline_find_changes(&baseline, numbers[0], numbers[count - 1], &why->level_changes);
    array_free(&lossy);
    array_free(&stalled);
    baseline_free(&baseline);
}

static int compare_lengths(const void *first, const void *second, void *inquiry)
{
    const struct frame *frames = ((const struct inquiry *)inquiry)->frames;
    size_t a = *(const size_t *)first, b = *(const size_t *)second;
    return frames[a].duration_ns != frames[b].duration_ns
               ? COMPARE(frames[a].duration_ns, frames[b].duration_ns)
               : COMPARE(a, b);
}

static struct typical_frames typical_near(struct inquiry *inquiry, size_t frame)
{
    const number_array *ordinary = &inquiry->ordinary;
    size_t after = 0, high = ordinary->count;
    while (after < high) {
        size_t middle = after + (high - after) / 2;
        if (ordinary->items[middle] > frame)
            high = middle;
        else
            after = middle + 1;
    }
    size_t before = after - (after && ordinary->items[after - 1] == frame);
    struct typical_frames typical = {0};
    while (typical.count < NEARBY_FRAMES && (before || after < ordinary->count)) {
        bool goes_back = before && (after == ordinary->count ||
                                    frame - ordinary->items[before - 1] <= ordinary->items[after] - frame);
        typical.numbers[typical.count++] = ordinary->items[goes_back ? --before : after++];
    }
    qsort_r(typical.numbers, typical.count, sizeof *typical.numbers, compare_lengths, inquiry);
    size_t kept = MIN((typical.count + 1) / 2, TYPICAL_FRAMES);
    memmove(typical.numbers, typical.numbers + (typical.count - kept) / 2, kept * sizeof *typical.numbers);
    typical.count = kept;
    return typical;
}

static const struct ledger *ledger_of(struct batch *batch, const struct inquiry *inquiry, size_t frame)
{
    if (!map_get(&batch->ledger_of_frame, frame)) {
        array_push(&batch->ledgers, (struct ledger){.frame = &inquiry->frames[frame]});
        map_put(&batch->ledger_of_frame, frame, (uint32_t)batch->ledgers.count);
    }
    return &batch->ledgers.items[map_get(&batch->ledger_of_frame, frame) - 1];
}

static void explain(struct inquiry *inquiry, struct batch *batch, struct spike *spike)
{
    struct typical_frames typical = typical_near(inquiry, spike->frame);
    const struct ledger *ledgers[TYPICAL_FRAMES];
    double sum_ns = 0;
    for (size_t i = 0; i < typical.count; i++) {
        ledgers[i] = ledger_of(batch, inquiry, typical.numbers[i]);
        sum_ns += (double)ledgers[i]->frame->duration_ns;
    }
    spike->typical_ns = typical.count ? (int64_t)(sum_ns / (double)typical.count) : spike->duration_ns;
    struct comparison comparison = {&inquiry->why->paths,
                                    ledger_of(batch, inquiry, spike->frame),
                                    ledgers,
                                    typical.count,
                                    spike->typical_ns,
                                    inquiry->selection->chosen};
    blame_zones(&comparison, &spike->causes);
}

/* Returns the position after the last spike that it took. */
static size_t explain_batch(struct inquiry *inquiry, size_t first)
{
    struct why *why = inquiry->why;
    struct batch batch = {0};
    size_t end = first;
    for (; end < why->spikes.count && batch.ledgers.count < BATCH_LEDGERS; end++) {
        struct typical_frames typical = typical_near(inquiry, why->spikes.items[end].frame);
        ledger_of(&batch, inquiry, why->spikes.items[end].frame);
        for (size_t i = 0; i < typical.count; i++)
            ledger_of(&batch, inquiry, typical.numbers[i]);
    }
    ledgers_fill_from_zones(batch.ledgers.items, batch.ledgers.count, inquiry->selection->capture,
                            &why->paths);
    for (size_t position = first; position < end; position++)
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
    return a->excess_ns != b->excess_ns ? COMPARE(b->excess_ns, a->excess_ns)
                                        : COMPARE(a->spikes.items[0], b->spikes.items[0]);
}

static void group_spikes(struct why *why)
{
    struct map numbers = {0};
    array_each (spike, &why->spikes) {
        if (!spike->causes.count)
            continue;
        const struct cause *cause = &spike->causes.items[0];
        uint64_t key = map_key(cause->kind, why->paths.all.items[cause->culprit.path].name);
        if (!map_get(&numbers, key))
            map_put(&numbers, key, (uint32_t)why->groups.count + 1);
        array_extend(&why->groups, map_get(&numbers, key));
        struct spike_group *group = &why->groups.items[map_get(&numbers, key) - 1];
        array_push(&group->spikes, spike);
        group->excess_ns += cause->culprit.excess_ns;
    }
    map_free(&numbers);
    array_sort(&why->groups, compare_groups);
}

int why_compute(struct why *why, const struct selection *selection)
{
    const struct query *query = selection->query;
    int rc = query->has_frame ? selection_check_frame(selection, query->frame) : 0;
    if (rc < 0)
        return rc;
    *why = (struct why){0};
    paths_start(&why->paths, selection->capture);
    if (!selection->numbers.count)
        return 0;
    i64_array sorted = {0};
    selection_sorted_durations(selection, &sorted);
    why->typical_ns = percentile_of_sorted(sorted.items, sorted.count, 50);
    array_free(&sorted);

    struct inquiry inquiry = {why, selection, selection->frames.all.items, {0}};
    find_spikes(&inquiry);
    for (size_t next = 0; next < why->spikes.count;)
        next = explain_batch(&inquiry, next);
    array_free(&inquiry.ordinary);
    array_sort(&why->spikes, compare_spikes);
    group_spikes(why);
    return 0;
}

void why_free(struct why *why)
{
    array_each (spike, &why->spikes)
        array_free(&spike->causes);
    array_each (group, &why->groups)
        array_free(&group->spikes);
    array_free(&why->spikes);
    array_free(&why->groups);
    array_free(&why->level_changes);
    paths_free(&why->paths);
}
