#include "analysis/why/gpu_blame.h"

#include "analysis/why/zone_blame.h"

/* What the queue did in the slow frame beyond its usual work, and the zone that holds most of that. */
static int64_t find_growth(const struct comparison *comparison, uint32_t track, double least_ns,
                           struct culprit *largest)
{
    culprit_array culprits = {0};
    find_slow_zones(comparison, track, least_ns, &culprits);
    int64_t growth_ns = 0;
    array_each (culprit, &culprits) {
        growth_ns += culprit->excess_ns;
        *largest = culprit->excess_ns > largest->excess_ns ? *culprit : *largest;
    }
    array_free(&culprits);
    return growth_ns;
}

bool follow_gpu(const struct comparison *comparison, const struct slice *longest, struct cause *cause)
{
    const struct capture *capture = comparison->paths->zones.capture;
    const struct culprit *own = &cause->culprit;
    bool is_compiling = own->activity_role == ROLE_SHADER_COMPILER;
    if (is_compiling ||
        (own->kind != CAUSE_GPU && !(own->state == TIME_BLOCKED && longest->is_in_graphics_call)))
        return false;
    struct map seen = {0};
    struct link link = {.kind = LINK_GPU};
    int64_t growth_ns = 0;
    array_each (cell, &comparison->slow->cells) {
        if (!capture_track_is_gpu(capture, cell->track) || map_get(&seen, cell->track) ||
            !frame_shares_process(capture, comparison->slow->frame, cell->track))
            continue;
        map_put(&seen, cell->track, 1);
        growth_ns +=
            find_growth(comparison, cell->track, (double)own->excess_ns / MIN_SHARE_DIVISOR, &link.culprit);
    }
    cause->is_gpu_as_usual = seen.count && own->kind == CAUSE_GPU && growth_ns < own->excess_ns / 4;
    map_free(&seen);
    if (growth_ns < own->excess_ns / 2 || !link.culprit.track)
        return false;
    cause->first_link = (uint32_t)comparison->links->count;
    cause->link_count = 1;
    array_push(comparison->links, link);
    return true;
}
