#include "analysis/check/suspects.h"

#include <math.h>

/* The chance that any one of an unchanged program's names fails. */
static const double FALSE_ALARMS = 0.005;

enum {
    MAX_SUSPECTS = 64 /* a bit each */
};

struct judging {
    const struct run_set *runs;
    double tolerance;
    size_t tests;
    bool has_all_failed;
};

static const struct references no_references;

static bool is_sure(const struct growth *growth, double false_alarms)
{
    return growth->ns > critical_t(false_alarms, growth->degrees) * hypot(growth->error_ns, growth->drift_ns);
}

static bool matters(const struct judging *judging, const struct growth *growth)
{
    return growth->ns > fmax(judging->tolerance * growth->old_ns, judging->runs->least_ns);
}

/* Whether twice the tolerance is ruled out, with 90 % confidence. Of a small part, less is asked. */
static bool is_cleared(const struct judging *judging, const struct growth *growth)
{
    return growth->ns + critical_t(0.1, growth->degrees) * hypot(growth->error_ns, 0.7 * growth->uneven_ns) <
           fmax(2 * judging->tolerance * growth->old_ns, 10 * judging->runs->least_ns);
}

static struct row enclosing_row(const struct run_set *runs, uint32_t name)
{
    const struct shared_node *nodes = runs->tree.nodes.items;
    const double *self_ns = runs->current.node_self_ns.items;
    uint32_t largest = 0;
    for (uint32_t node = 1; node < runs->current.node_self_ns.count; node++)
        if (nodes[node].name == name && !nodes[node].is_recursive &&
            (!largest || self_ns[node] > self_ns[largest]))
            largest = node;
    while (largest && !baseline_ns(runs, (struct row){ROW_TOTAL, nodes[largest].name}, MEASURE_MEAN))
        largest = nodes[largest].parent;
    return (struct row){ROW_TOTAL, nodes[largest].name};
}

/* A wait for the next frame grows when the work shrinks, and then frames stay as long as they were. If it is
 * another wait that shrank, either may be the one that sets the pace. */
static enum verdict confirm_wait(const struct run_set *runs, double grown_ns)
{
    struct row wall = {ROW_WALL, 0};
    double longer_ns = batched_ns(&runs->current, wall, MEASURE_MEAN) - baseline_ns(runs, wall, MEASURE_MEAN);
    double more_blocked_ns = batched_row(&runs->current, wall)->blocked_ns;
    array_each (run, &runs->baselines)
        more_blocked_ns -= batched_row(run, wall)->blocked_ns / (double)runs->baselines.count;
    if (longer_ns > grown_ns / 2)
        return VERDICT_FAIL;
    bool has_work_shrunk = !runs->current.has_waits || more_blocked_ns > grown_ns / 2;
    return longer_ns > -grown_ns / 2 && has_work_shrunk ? VERDICT_PASS : VERDICT_INCONCLUSIVE;
}

/* Time that merely moved is no regression: into a zone that is new or renamed, or into the self time of one
 * that lost a child. So what holds it must have grown as well. Returns the worst verdict that it deserves. */
static enum verdict confirm(const struct run_set *runs, const struct suspect *suspect,
                            const struct references *references)
{
    struct row row = suspect->row;
    bool is_new = !suspect->growth.old_ns;
    if (row.kind >= ROW_FRAMES)
        return VERDICT_FAIL;
    if (suspect->is_wait || (!row.id && !runs->current.has_waits))
        return confirm_wait(runs, suspect->growth.ns);
    if (!is_new && (row.kind == ROW_TOTAL || !row.id))
        return VERDICT_FAIL;
    struct row holder = is_new ? enclosing_row(runs, row.id) : (struct row){ROW_TOTAL, row.id};
    struct growth growth =
        growth_of(runs, holder, is_steady(runs, holder, suspect->measure) ? suspect->measure : MEASURE_MEAN,
                  references);
    if (growth.ns < suspect->growth.ns / 2)
        return VERDICT_PASS;
    return !is_new || is_sure(&growth, FALSE_ALARMS) ? VERDICT_FAIL : VERDICT_INCONCLUSIVE;
}

/* Sets `*is_alarming` if there is evidence against the row, rather than just too little for it. */
static struct suspect judge_by(const struct judging *judging, struct row row, enum measure measure,
                               bool *is_alarming)
{
    const struct run_set *runs = judging->runs;
    struct references references = row.kind >= ROW_FRAMES || waiting_share(runs, row) > 0.5
                                       ? no_references
                                       : references_for(runs, row, measure);
    struct suspect suspect = {row,
                              VERDICT_PASS,
                              measure,
                              growth_of(runs, row, measure, &references),
                              references.count,
                              row.kind < ROW_FRAMES && waiting_share(runs, row) > 0.5};
    struct growth plain = growth_of(runs, row, measure, &no_references);
    double false_alarms = FALSE_ALARMS / (double)(row.kind >= ROW_FRAMES ? 4 : judging->tests);
    if (judging->has_all_failed && plain.ns > 2 * suspect.growth.ns && is_sure(&plain, false_alarms)) {
        suspect.growth = plain;
        suspect.has_references = false;
    }
    const struct growth *growth = &suspect.growth;
    /* If it takes as long as before, the others may have got faster. That is the machine's doing only if
     * several did, all alike. */
    bool is_machine_faster = references.count > 2 && growth->ns > 3 * growth->uneven_ns &&
                             growth->ns - plain.ns < runs->drift * plain.old_ns;
    bool is_slower =
        is_machine_faster || plain.ns > plain.old_ns * judging->tolerance * (references.count > 1 ? 0.25 : 1);
    /* Without references, a higher mean alone may be time that the machine gave to others. */
    bool is_fair = measure == MEASURE_BEST || references.count || judging->has_all_failed ||
                   suspect.is_wait || (runs->current.has_waits && !is_steady(runs, row, MEASURE_BEST));
    /* However many names there are, chance does not double a sizeable one. */
    bool has_doubled = references.count && growth->ns > fmax(growth->old_ns, 10 * runs->least_ns);
    bool is_proven = matters(judging, growth) && is_sure(growth, has_doubled ? FALSE_ALARMS : false_alarms);
    bool is_likely = matters(judging, growth) && is_slower &&
                     (is_proven || (is_sure(growth, 0.01) && growth->ns > 5 * runs->least_ns));
    if (is_proven && is_slower && is_fair)
        suspect.verdict = VERDICT_FAIL;
    else if (is_likely || !(is_cleared(judging, growth) || (!is_slower && is_cleared(judging, &plain))))
        suspect.verdict = VERDICT_INCONCLUSIVE;
    if (suspect.verdict && matters(judging, growth)) {
        enum verdict at_most = confirm(runs, &suspect, &references);
        suspect.verdict = MIN(suspect.verdict, at_most);
    }
    *is_alarming =
        suspect.verdict &&
        (is_likely || growth->ns > fmax(growth->old_ns * 10 * judging->tolerance, 50 * runs->least_ns));
    return suspect;
}

/* The best times can clear a row whose mean is merely noisy. */
static struct suspect judge(const struct judging *judging, struct row row)
{
    bool is_alarming, unused;
    struct suspect by_mean = judge_by(judging, row, MEASURE_MEAN, &is_alarming);
    if (!is_steady(judging->runs, row, MEASURE_BEST))
        return by_mean;
    struct suspect by_best = judge_by(judging, row, MEASURE_BEST, &unused);
    return is_alarming && by_mean.verdict > by_best.verdict ? by_mean : by_best;
}

static int worst_first(const void *first, const void *second)
{
    const struct suspect *a = first, *b = second;
    return a->verdict != b->verdict ? COMPARE(b->verdict, a->verdict) : COMPARE(b->growth.ns, a->growth.ns);
}

static double node_growth_ns(const struct run_set *runs, uint32_t node)
{
    double ns = node < runs->current.node_self_ns.count ? runs->current.node_self_ns.items[node] : 0;
    array_each (run, &runs->baselines)
        ns -= node < run->node_self_ns.count ? run->node_self_ns.items[node] / (double)runs->baselines.count
                                             : 0;
    return ns;
}

struct overlaps {
    double shared_ns[MAX_SUSPECTS][MAX_SUSPECTS]; /* the growth that lies within both */
    uint64_t around[MAX_SUSPECTS];                /* those that each is ever called from */
};

static void find_overlaps(struct overlaps *overlaps, const struct run_set *runs,
                          const suspect_array *suspects)
{
    const struct shared_node *nodes = runs->tree.nodes.items;
    uint64_t *within = memory_zeroed(runs->tree.nodes.count, sizeof *within);
    for (uint32_t node = 0; node < runs->tree.nodes.count; node++) {
        uint64_t above = within[node] = within[nodes[node].parent], here = above;
        for (size_t i = 0; i < suspects->count; i++) {
            if (suspects->items[i].row.id != nodes[node].name)
                continue;
            overlaps->around[i] |= above;
            here |= UINT64_C(1) << i;
            within[node] |= (uint64_t)(suspects->items[i].row.kind == ROW_TOTAL) << i;
        }
        double ns = fmax(node_growth_ns(runs, node), 0);
        for (uint64_t rows = here; rows; rows &= rows - 1)
            for (uint64_t columns = here; columns; columns &= columns - 1)
                overlaps->shared_ns[__builtin_ctzll(rows)][__builtin_ctzll(columns)] += ns;
    }
    free(within);
}

static double proportion(const struct suspect *suspect)
{
    return suspect->growth.ns / (suspect->growth.old_ns + 1);
}

/* A caller grows with its callee, and a helper with one of its callers. The culprit is the one that grew most
 * in proportion, and the inner one of equals. */
static void drop_explained(const struct run_set *runs, suspect_array *suspects)
{
    struct overlaps *overlaps = memory_zeroed(1, sizeof *overlaps);
    find_overlaps(overlaps, runs, suspects);
    uint64_t dropped = 0;
    for (size_t i = 0; i < suspects->count; i++) {
        for (size_t j = 0; j < suspects->count; j++) {
            const struct suspect *one = &suspects->items[i], *other = &suspects->items[j];
            double margin = overlaps->around[j] >> i & 1 ? 0.8 : overlaps->around[i] >> j & 1 ? 1 / 0.8 : 1;
            bool is_covered = one->row.id == other->row.id ||
                              overlaps->shared_ns[i][j] > 0.6 * overlaps->shared_ns[i][i] ||
                              (overlaps->shared_ns[i][j] && overlaps->around[j] >> i & 1 &&
                               other->growth.ns > 0.6 * one->growth.ns);
            if (i != j && !(dropped >> j & 1) && is_covered && proportion(other) >= margin * proportion(one))
                dropped |= UINT64_C(1) << i;
        }
    }
    size_t kept = 0;
    for (size_t i = 0; i < suspects->count; i++)
        if (!(dropped >> i & 1))
            suspects->items[kept++] = suspects->items[i];
    suspects->count = kept;
    free(overlaps);
}

/* A leaf's self time is its total, and the root's total is the whole. */
static bool is_worth_judging(const struct run_set *runs, struct row row)
{
    double ns = batched_ns(&runs->current, row, MEASURE_MEAN);
    double total_ns = batched_ns(&runs->current, (struct row){ROW_TOTAL, row.id}, MEASURE_MEAN);
    return ns > runs->least_ns && (row.kind == ROW_TOTAL ? row.id : !row.id || ns < 0.9 * total_ns);
}

void suspects_find(struct judgement *judgement, const struct run_set *runs, double tolerance)
{
    struct judging judging = {.runs = runs, .tolerance = tolerance};
    struct suspect frames = judge(&judging, (struct row){ROW_FRAMES, 0}),
                   work = judge(&judging, (struct row){ROW_WORK, 0});
    /* Where the work is a sliver of the frame, as in a program that mostly sleeps, it is mostly overhead. */
    *judgement = (struct judgement){
        .whole = work.verdict > frames.verdict && work.growth.ns > frames.growth.old_ns / 50 ? work : frames};
    judging.has_all_failed = judgement->whole.verdict == VERDICT_FAIL;

    ARRAY(struct row) rows = {0};
    for (uint32_t name = 0; name < intern_count(&runs->tree.names); name++) {
        judgement->judged += is_worth_judging(runs, (struct row){ROW_TOTAL, name});
        for (enum row_kind kind = ROW_TOTAL; kind <= ROW_SELF; kind++)
            if (is_worth_judging(runs, (struct row){kind, name}))
                array_push(&rows, (struct row){kind, name});
    }
    judging.tests = rows.count;
    suspect_array *suspects = &judgement->suspects;
    array_each (row, &rows) {
        struct suspect suspect = judge(&judging, *row);
        if (suspect.verdict)
            array_push(suspects, suspect);
    }
    array_free(&rows);
    array_sort(suspects, worst_first);
    while (suspects->count &&
           (suspects->count > MAX_SUSPECTS || array_last(suspects)->verdict < suspects->items[0].verdict))
        suspects->count--;
    drop_explained(runs, suspects);
}
