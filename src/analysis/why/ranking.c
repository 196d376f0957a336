#include "analysis/why/ranking.h"

#include "analysis/why/alloc_blame.h"
#include "analysis/why/pacing.h"
#include "analysis/why/stack_blame.h"
#include "analysis/why/waits_for.h"
#include "analysis/why/zone_blame.h"

#include <math.h>

static void blame_zones(const struct comparison *comparison, cause_array *causes)
{
    u32_array parts = {0};
    comparison_list_tracks(comparison, &parts);
    array_each (tracks, &parts) {
        culprit_array culprits = {0};
        find_slow_zones(comparison, *tracks, (double)comparison_excess_ns(comparison) / MIN_SHARE_DIVISOR,
                        &culprits);
        array_each (culprit, &culprits) {
            array_push(causes, (struct cause){.culprit = *culprit});
            if (*tracks == OWN_TRACK)
                follow_zone(comparison, array_last(causes));
        }
        array_free(&culprits);
    }
    array_free(&parts);
    array_sort(causes, compare_causes);
}

/* Neither zones nor stacks have any of a pause's time. */
static void blame_pauses(const struct comparison *comparison, cause_array *causes)
{
    const struct pauses *pauses = &comparison->slow->pauses;
    int64_t excess_ns = pauses->ns - comparison->typical->paused_ns,
            all_ns = comparison_excess_ns(comparison);
    if (all_ns <= 0 || !comparison->typical->frame_count || excess_ns < all_ns / MIN_SHARE_DIVISOR)
        return;
    array_push(causes,
               (struct cause){.culprit = {pauses->track, CAUSE_GC, TIME_PAUSED, .excess_ns = excess_ns,
                                          .zone.path = pauses->zone, .leaf = pauses->trigger}});
    array_sort(causes, compare_causes);
}

/* There may be a hundred thousand spikes. */
static void give_back_room(cause_array *causes)
{
    if (causes->count)
        causes->items = memory_resize(causes->items, causes->capacity = causes->count, sizeof *causes->items);
    else
        array_free(causes);
}

/* Its times are then only as good as its samples. */
static bool is_sampled(const struct cause *cause)
{
    return cause->culprit.state == TIME_RUNNING && cause->samples > 0;
}

static bool is_convincing(const struct cause *cause)
{
    return !is_sampled(cause) || cause->is_beyond_chance ||
           cause->samples - cause->typical_samples >= MAX(CONVINCING_SAMPLES, sqrtf(cause->typical_samples));
}

/* Whether they stand, whatever other spikes show. */
static bool suffice(const cause_array *causes, int64_t excess_ns)
{
    array_each (cause, causes)
        if (cause->culprit.state != TIME_PAUSED && is_convincing(cause) &&
            cause->culprit.excess_ns >= excess_ns / 2)
            return true;
    return false;
}

void find_causes(struct spike *spike, const struct comparison *comparison)
{
    blame_zones(comparison, &spike->by_zone);
    blame_pauses(comparison, &spike->by_zone);
    spike->pacing_ns = take_pacing(&spike->by_zone, comparison);
    blame_stacks(comparison, &spike->by_zone, &spike->causes);
    bool has_stacks = spike->causes.count;
    blame_pauses(comparison, &spike->causes);
    if (has_stacks)
        spike->pacing_ns = take_pacing(&spike->causes, comparison);
    spike->beats = count_missed_beats(comparison, spike->pacing_ns);
    blame_allocations(comparison, &spike->by_zone, &spike->causes);
    if (suffice(&spike->causes, comparison_excess_ns(comparison)))
        spike->by_zone.count = 0;
    give_back_room(&spike->by_zone);
    give_back_room(&spike->causes);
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
            if (!is_sampled(cause) || (!is_doubtful(spike) && !is_convincing(cause)))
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
    int64_t explained_ns = 0, excess_ns = spike->seen.duration_ns - spike->typical_ns;
    size_t by_stack = 0;
    array_each (cause, &spike->causes) {
        if (!is_borne_out(pools, spike, cause))
            continue;
        array_push(&kept, *cause);
        bool is_pause = cause->culprit.state == TIME_PAUSED;
        by_stack += !is_pause;
        explained_ns += is_pause ? 0 : cause->culprit.excess_ns;
        excess_ns -= is_pause ? cause->culprit.excess_ns : 0;
    }
    explained_ns += by_stack ? spike->pacing_ns : 0;
    bool is_worth_telling = excess_ns > (spike->seen.duration_ns - spike->typical_ns) / MIN_SHARE_DIVISOR;
    if (excess_ns > 0 && is_worth_telling && (!by_stack || explained_ns < excess_ns / 2)) {
        if (spike->by_zone.count && (!by_stack || spike->by_zone.items[0].culprit.zone.path))
            array_swap(&kept, &spike->by_zone);
        else
            array_push(&kept, (struct cause){.culprit = {spike->seen.track, .state = TIME_UNKNOWN,
                                                         .excess_ns = excess_ns - explained_ns}});
        array_sort(&kept, compare_causes);
    }
    array_free(&spike->causes);
    array_free(&spike->by_zone);
    give_back_room(&kept);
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
