#include "analysis/check/growth.h"

#include <math.h>

/* Batches cannot show an error that lasts a whole run, so it is judged from signs of one. The weights of
 * those signs were fitted to recordings of bench/steady_game.c on a shared virtual machine. This is what
 * remains without any, from such things as where the program's memory lies. */
static const double HIDDEN_ERROR = 0.015;

double baseline_ns(const struct run_set *runs, struct row row, enum measure measure)
{
    double sum = 0;
    array_each (run, &runs->baselines)
        sum += batched_ns(run, row, measure);
    return sum / (double)runs->baselines.count;
}

double waiting_share(const struct run_set *runs, struct row row)
{
    double ns = batched_ns(&runs->current, row, MEASURE_MEAN);
    return ns ? fmin(batched_row(&runs->current, row)->blocked_ns / ns, 1) : 0;
}

bool is_steady(const struct run_set *runs, struct row row, enum measure measure)
{
    for (size_t i = 0; i <= runs->baselines.count; i++) {
        const float *ns = batched_row(i ? &runs->baselines.items[i - 1] : &runs->current, row)->ns[measure];
        for (size_t batch = 0; batch < runs->current.batch_count; batch++)
            if (ns[batch] <= 0)
                return false;
    }
    return true;
}

void run_set_prepare(struct run_set *runs)
{
    double work_ns = fmax(baseline_ns(runs, (struct row){ROW_WORK, 0}, MEASURE_MEAN), 1);
    runs->least_ns = work_ns / 500;
    array_push(&runs->large_nodes, 0);
    for (uint32_t node = 1; node < runs->tree.nodes.count; node++) {
        struct row row = {ROW_NODE_TOTAL, node};
        if (fmax(baseline_ns(runs, row, MEASURE_MEAN), batched_ns(&runs->current, row, MEASURE_MEAN)) >
            work_ns / 100)
            array_push(&runs->large_nodes, node);
    }
}

void run_set_free(struct run_set *runs)
{
    shared_tree_free(&runs->tree);
    batched_run_free(&runs->current);
    array_each (run, &runs->baselines)
        batched_run_free(run);
    array_free(&runs->baselines);
    array_free(&runs->large_nodes);
}

/* Keeps the largest, in order. */
static void offer(const struct run_set *runs, struct references *chosen, struct row row, enum measure measure)
{
    double ns = baseline_ns(runs, row, measure);
    if (ns < fmax(5 * runs->least_ns, 20 * runs->current.sample_ns) ||
        !batched_ns(&runs->current, row, measure) || waiting_share(runs, row) > 0.25 ||
        (measure == MEASURE_BEST && !is_steady(runs, row, measure)))
        return;
    size_t at = chosen->count;
    chosen->count = MIN(chosen->count + 1, MAX_PREDICTORS);
    for (; at && baseline_ns(runs, chosen->rows[at - 1], measure) < ns; at--)
        if (at < MAX_PREDICTORS)
            chosen->rows[at] = chosen->rows[at - 1];
    if (at < MAX_PREDICTORS)
        chosen->rows[at] = row;
}

static double log_ratio(const struct run_set *runs, struct row row, enum measure measure)
{
    return log(batched_ns(&runs->current, row, measure) / baseline_ns(runs, row, measure));
}

/* One that changed unlike the rest has changed itself, and says nothing of the machine. */
static void drop_changed(const struct run_set *runs, struct references *chosen, enum measure measure)
{
    double ratios[MAX_PREDICTORS];
    for (size_t i = 0; i < chosen->count; i++)
        ratios[i] = log_ratio(runs, chosen->rows[i], measure);
    double median = median_of(ratios, chosen->count),
           farthest = fmax(5 * spread_of(ratios, chosen->count), 0.3);
    size_t kept = 0;
    for (size_t i = 0; i < chosen->count; i++)
        if (fabs(log_ratio(runs, chosen->rows[i], measure) - median) <= farthest)
            chosen->rows[kept++] = chosen->rows[i];
    chosen->count = kept;
}

/* Whole branches are steadier than their leaves, so one is split only if it holds the name or much of the
 * work. */
struct references references_for(const struct run_set *runs, struct row row, enum measure measure)
{
    enum {
        WHOLE,
        SPLIT,
        LEFT_OUT
    };
    const struct shared_node *nodes = runs->tree.nodes.items;
    double much_ns = baseline_ns(runs, (struct row){ROW_WORK, 0}, MEASURE_MEAN) / 3;
    struct references chosen = {0};
    uint8_t *fates = memory_zeroed(runs->tree.nodes.count, sizeof *fates);
    for (size_t i = runs->large_nodes.count; i--;) {
        uint32_t node = runs->large_nodes.items[i];
        if (!node || nodes[node].name == row.id || fates[node] == SPLIT ||
            baseline_ns(runs, (struct row){ROW_NODE_TOTAL, node}, MEASURE_MEAN) > much_ns)
            fates[node] = fates[nodes[node].parent] = SPLIT;
    }
    array_each (node, &runs->large_nodes) {
        bool is_named = nodes[*node].name == row.id;
        if (fates[nodes[*node].parent] != SPLIT || (is_named && row.kind == ROW_TOTAL))
            fates[*node] = LEFT_OUT;
        else if (!is_named &&
                 (*node || runs->current.has_waits)) /* time outside zones may be an unseen wait */
            offer(runs, &chosen, (struct row){fates[*node] == SPLIT ? ROW_NODE_SELF : ROW_NODE_TOTAL, *node},
                  measure);
    }
    free(fates);
    drop_changed(runs, &chosen, measure);
    return chosen;
}

/* The least that sampling leaves uncertain. Samples come at even intervals, so a stretch of code gets the
 * right number in a frame, give or take one. */
static double counting_variance(const struct batched_run *run, double ns)
{
    return run->sample_ns * fmin(ns, run->sample_ns * (double)run->frame_count / 6);
}

/* How long the frames' thread was preempted, as the logarithm of what that stretched them by. */
static double crowding(const struct batched_run *run)
{
    return log((batched_ns(run, (struct row){ROW_WALL, 0}, MEASURE_MEAN) + 1) /
               (batched_ns(run, (struct row){ROW_FRAMES, 0}, MEASURE_MEAN) + 1));
}

/* How differently the machine treated the references: the standard deviation of their changes, beyond what
 * the chance of sampling explains. */
static double unevenness(const struct batched_run *old, const struct batched_run *new,
                         const struct references *references, enum measure measure)
{
    double count = (double)references->count, sum = 0, squares = 0, chance = 0;
    for (size_t i = 0; i < references->count; i++) {
        double old_ns = batched_ns(old, references->rows[i], measure) + 1,
               new_ns = batched_ns(new, references->rows[i], measure) + 1;
        sum += log(new_ns / old_ns);
        squares += pow(log(new_ns / old_ns), 2);
        chance +=
            counting_variance(old, old_ns) / pow(old_ns, 2) + counting_variance(new, new_ns) / pow(new_ns, 2);
    }
    return count > 1 ? sqrt(fmax((squares - sum * sum / count) / (count - 1) - chance / count, 0)) : 0;
}

/* Like unevenness(), for best times, but not moved by one reference that has changed itself. */
static double disagreement(const struct batched_run *old, const struct batched_run *new,
                           const struct references *references)
{
    double ratios[MAX_PREDICTORS];
    for (size_t i = 0; i < references->count; i++)
        ratios[i] = log(batched_ns(new, references->rows[i], MEASURE_BEST) /
                        batched_ns(old, references->rows[i], MEASURE_BEST));
    return spread_of(ratios, references->count);
}

/* By how much the references' means exceed their best times, as a logarithm. */
static double disturbance(const struct batched_run *run, const struct references *references)
{
    double excesses[MAX_PREDICTORS];
    for (size_t i = 0; i < references->count; i++) {
        double best_ns = batched_ns(run, references->rows[i], MEASURE_BEST);
        excesses[i] =
            best_ns ? log(fmax(batched_ns(run, references->rows[i], MEASURE_MEAN) / best_ns, 1)) : 0;
    }
    return median_of(excesses, references->count);
}

struct estimate {
    double ns;
    double degrees;
    double within_ns, between_ns; /* errors: the one that the batches show, and the one that they cannot */
};

/* Each batch is compared with the same one of the baseline, so a workload that changes alike in both cancels.
 * How much the row suffers when the references do is learnt from the batches, since that differs from code to
 * code. */
static struct estimate estimate_best(const struct batched_run *old, const struct batched_run *new,
                                     struct row row, const struct references *references)
{
    struct regression data = {.count = new->batch_count, .predictor_count = references->count};
    for (size_t i = 0; i <= references->count; i++) {
        struct row which = i ? references->rows[i - 1] : row;
        const float *before = batched_row(old, which)->ns[MEASURE_BEST],
                    *after = batched_row(new, which)->ns[MEASURE_BEST];
        for (size_t batch = 0; batch < data.count; batch++)
            (i ? data.predictors[i - 1] : data.outcomes)[batch] = log((double)after[batch] / before[batch]);
    }
    struct intercept change = regression_intercept(&data);
    /* A change of code moves the best and the mean alike. One that parts them, in this row alone, points at a
     * disturbance that the references do not feel. */
    struct references own = {{row}, 1};
    double parting = disturbance(new, &own) - disturbance(old, &own) -
                     (disturbance(new, references) - disturbance(old, references));
    double unseen = hypot(hypot(HIDDEN_ERROR, 0.6 * fmin(fabs(parting), 0.25)),
                          hypot(0.17 * change.extrapolation, 0.7 * disagreement(old, new, references)));
    double old_ns = batched_ns(old, row, MEASURE_BEST), ns = old_ns * expm1(change.value);
    double scale_ns = change.value ? ns / change.value : old_ns;
    return (struct estimate){ns, change.within.degrees, scale_ns * change.within.error, scale_ns * unseen};
}

static struct estimate estimate_mean(const struct batched_run *old, const struct batched_run *new,
                                     struct row row, const struct references *references)
{
    double sums[2][MAX_BATCHES + 1] = {0}, differences[MAX_BATCHES];
    size_t count = new->batch_count;
    for (size_t i = 0; i < references->count; i++) {
        for (size_t side = 0; side < 2; side++) {
            const float *ns = batched_row(side ? new : old, references->rows[i])->ns[MEASURE_MEAN];
            for (size_t batch = 0; batch < count; batch++) {
                sums[side][batch] += ns[batch];
                sums[side][count] += ns[batch] / (double)count;
            }
        }
    }
    double old_ns = batched_ns(old, row, MEASURE_MEAN), new_ns = batched_ns(new, row, MEASURE_MEAN);
    double pace = (sums[0][count] + 1) / (sums[1][count] + 1);
    const float *before = batched_row(old, row)->ns[MEASURE_MEAN],
                *after = batched_row(new, row)->ns[MEASURE_MEAN];
    /* The error of a ratio of sums, to the first order. */
    for (size_t batch = 0; batch < count; batch++)
        differences[batch] = pace * (after[batch] - new_ns * sums[1][batch] / (sums[1][count] + 1)) -
                             (before[batch] - old_ns * sums[0][batch] / (sums[0][count] + 1));
    double counting_ns = sqrt(counting_variance(old, old_ns) + counting_variance(new, new_ns) * pace * pace);
    double disturbed = expm1(fmax(disturbance(old, references), disturbance(new, references)));
    double unseen = hypot(hypot(HIDDEN_ERROR, 0.3 * log(pace) / (double)MAX(references->count, 1)),
                          hypot(unevenness(old, new, references, MEASURE_MEAN), 2 * disturbed));
    struct uncertainty within = error_of_mean(differences, count);
    /* Code that lives on its caches is unsteady, and suffers more than the rest from sharing a processor. */
    double unsteady_ns =
        sqrt(fmax(pow(spread_of(differences, count), 2) - pow(counting_ns, 2) * (double)count, 0));
    unseen = hypot(unseen, unsteady_ns / (old_ns + 1) * (crowding(new) - crowding(old)));
    return (struct estimate){new_ns * pace - old_ns, within.degrees, fmax(within.error, counting_ns),
                             old_ns * unseen};
}

struct growth growth_of(const struct run_set *runs, struct row row, enum measure measure,
                        const struct references *references)
{
    size_t count = runs->baselines.count;
    double *changes = memory_zeroed(count, sizeof *changes), within = 0, between = 0, uneven = 0, degrees = 0;
    for (size_t i = 0; i < count; i++) {
        struct estimate one = (measure == MEASURE_BEST ? estimate_best : estimate_mean)(
            &runs->baselines.items[i], &runs->current, row, references);
        changes[i] = one.ns;
        degrees += one.degrees / (double)count;
        uneven += unevenness(&runs->baselines.items[i], &runs->current, references, measure) / (double)count;
        within += one.within_ns * one.within_ns / (double)count;
        between += one.between_ns * one.between_ns / (double)count;
    }
    struct growth growth = {baseline_ns(runs, row, measure), batched_ns(&runs->current, row, measure),
                            .ns = median_of(changes, count)};
    /* Half of a pair's variance is the baseline's, which several average away. They also show what it really
     * is. */
    double kept = (1 + 1 / (double)count) / 2, seen = 2 * pow(spread_of(changes, count), 2);
    double variance = fmax(within + between, seen);
    growth.uneven_ns = uneven * growth.old_ns;
    growth.error_ns = sqrt(variance * kept);
    /* Satterthwaite, with the error between runs taken as known. */
    growth.degrees = degrees * fmin(pow((within + between + 1e-9) / (within + 1e-9), 2), 100);
    /* What the user says of drift weighs as much as two baselines' evidence. A wait is no slower on a slow
     * machine. */
    if (!references->count)
        growth.drift_ns = growth.old_ns * runs->drift / 3 * (1 - waiting_share(runs, row)) *
                          sqrt(kept * 2 / (double)(count + 1));
    free(changes);
    return growth;
}
