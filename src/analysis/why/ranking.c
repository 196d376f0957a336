#include "analysis/verdicts.h"

#include <math.h>

static const struct finding *finding_of(const struct culprit *culprit)
{
    return culprit->function.path ? &culprit->function : &culprit->zone;
}

static bool may_pace(const struct cause *cause, const struct comparison *comparison)
{
    const struct culprit *culprit = &cause->culprit;
    const struct finding *finding = finding_of(culprit);
    const struct frame *frame = comparison->slow->frame;
    int64_t beat_ns = comparison->typical_ns;
    /* The wait comes last in a frame, or first. */
    bool is_at_edge = culprit->end_ns >= frame_end_ns(frame) - beat_ns / 8 ||
                      culprit->end_ns - finding->total_ns <= frame->start_ns + beat_ns / 8;
    return finding->path && is_at_edge && culprit->kind != CAUSE_LOCK && culprit->kind != CAUSE_PREEMPTED &&
           finding->typical_ns >= beat_ns / 50 &&
           culprit->excess_ns <= beat_ns - finding->typical_ns + beat_ns / 8;
}

int64_t remove_pacing_wait(cause_array *causes, const struct comparison *comparison)
{
    double beats = (double)comparison->slow->frame->duration_ns / (double)MAX(comparison->typical_ns, 1);
    if (beats < 1.5 || fabs(beats - round(beats)) > 0.12)
        return 0;
    int64_t all_ns = 0;
    array_each (cause, causes)
        all_ns += cause->culprit.excess_ns;
    array_each (cause, causes) {
        /* The others must have used up its usual slack. */
        int64_t excess_ns = cause->culprit.excess_ns;
        if (!may_pace(cause, comparison) ||
            all_ns - excess_ns < finding_of(&cause->culprit)->typical_ns * 2 / 3)
            continue;
        memmove(cause, cause + 1, (size_t)(array_last(causes) - cause) * sizeof *cause);
        causes->count--;
        return excess_ns;
    }
    return 0;
}

struct pool {
    double samples, typical_samples;
    size_t spikes;
    bool has_convincing;
};

struct pools {
    const struct paths *functions;
    ARRAY(struct pool) all;
    struct map numbers;
    size_t doubtful_spikes;
};

static bool is_convincing(const struct cause *cause)
{
    return !cause->is_sampled ||
           cause->samples - cause->typical_samples >= MAX(CONVINCING_SAMPLES, sqrt(cause->typical_samples));
}

static struct pool *pool_of(struct pools *pools, const struct cause *cause)
{
    uint64_t key =
        map_key(cause->culprit.kind, pools->functions->all.items[cause->culprit.function.path].name);
    if (!map_get(&pools->numbers, key))
        map_put(&pools->numbers, key, (uint32_t)pools->all.count + 1);
    array_extend(&pools->all, map_get(&pools->numbers, key));
    return &pools->all.items[map_get(&pools->numbers, key) - 1];
}

static bool is_doubtful(const struct spike *spike)
{
    return !spike->causes.count || !is_convincing(&spike->causes.items[0]);
}

static void fill_pools(struct pools *pools, const struct why *why)
{
    array_each (spike, &why->spikes) {
        pools->doubtful_spikes += is_doubtful(spike) && !spike->lacks_detail;
        array_each (cause, &spike->causes) {
            if (!cause->is_sampled || (!is_doubtful(spike) && !is_convincing(cause)))
                continue;
            struct pool *pool = pool_of(pools, cause);
            pool->has_convincing |= is_convincing(cause);
            pool->samples += is_convincing(cause) ? 0 : cause->samples;
            pool->typical_samples += is_convincing(cause) ? 0 : cause->typical_samples;
            pool->spikes += !is_convincing(cause);
        }
    }
}

/* Chance would put some samples of the doubtful spikes into any everyday function, so the pool must beat what
 * all those spikes would hold of it anyway. */
static bool is_borne_out(struct pools *pools, const struct spike *spike, const struct cause *cause)
{
    if (is_convincing(cause) || !is_doubtful(spike))
        return is_convincing(cause);
    const struct pool *pool = pool_of(pools, cause);
    double expected = pool->typical_samples / (double)pool->spikes * (double)pools->doubtful_spikes;
    return (pool->has_convincing && cause->typical_samples < 0.1) ||
           pool->samples - expected >= MAX(CONVINCING_SAMPLES, 2 * sqrt(expected));
}

static void settle(struct pools *pools, struct spike *spike)
{
    cause_array kept = {0};
    int64_t explained_ns = spike->pacing_ns, excess_ns = spike->seen.duration_ns - spike->typical_ns;
    array_each (cause, &spike->causes) {
        if (is_borne_out(pools, spike, cause)) {
            array_push(&kept, *cause);
            explained_ns += cause->culprit.excess_ns;
        }
    }
    if (excess_ns > 0 && (!kept.count || 2 * explained_ns < excess_ns)) {
        bool has_zone = spike->by_zone.count && (!kept.count || spike->by_zone.items[0].culprit.zone.path);
        if (has_zone)
            array_swap(&kept, &spike->by_zone);
        else
            array_push(&kept,
                       (struct cause){.culprit = {.track = spike->seen.track,
                                                  .excess_ns = excess_ns - (kept.count ? explained_ns : 0)}});
        array_sort(&kept, compare_causes);
    }
    array_free(&spike->causes);
    array_free(&spike->by_zone);
    spike->causes = kept;
}

void settle_causes(struct why *why)
{
    struct pools pools = {.functions = &why->paths.functions};
    fill_pools(&pools, why);
    array_each (spike, &why->spikes)
        settle(&pools, spike);
    array_free(&pools.all);
    map_free(&pools.numbers);
}
