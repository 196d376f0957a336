#include "analysis/why/gpu_blame.h"

#include "analysis/query/wait_objects.h"
#include "analysis/why/stretches.h"
#include "analysis/why/zone_blame.h"
#include "capture/model/gpu_model.h"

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

static bool find_pass(const struct comparison *comparison, struct cause *cause, struct link *link)
{
    const struct paths *zones = &comparison->paths->zones;
    const struct culprit *own = &cause->culprit;
    struct map seen = {0};
    int64_t growth_ns = 0;
    bool lacks_work = false;
    *link = (struct link){.kind = LINK_GPU};
    array_each (cell, &comparison->slow->cells) {
        if (!capture_track_is_gpu(zones->capture, cell->track) ||
            !frame_shares_process(zones->capture, comparison->slow->frame, cell->track))
            continue;
        lacks_work |= !strcmp(paths_name(zones, cell->path), LABEL_NOT_MEASURED);
        if (!map_get(&seen, cell->track))
            growth_ns += find_growth(comparison, cell->track, (double)own->excess_ns / MIN_SHARE_DIVISOR,
                                     &link->culprit);
        map_put(&seen, cell->track, 1);
    }
    cause->is_gpu_as_usual =
        seen.count && !lacks_work && own->kind == CAUSE_GPU && growth_ns < own->excess_ns / 4;
    map_free(&seen);
    return growth_ns >= own->excess_ns / 2 && link->culprit.track;
}

/* A thread of the program's compiles inside a call of its own. */
static bool is_drivers_compiling(const struct profile_paths *paths, const struct slice *slice)
{
    return slice->state == TIME_RUNNING && !slice->is_in_graphics_call &&
           facts_of(paths, facts_of(paths, slice->path)->activity)->role == ROLE_SHADER_COMPILER &&
           path_has_role(paths, slice->path, ROLE_DRIVER);
}

/* Such a thread goes on to run the shader, so it need not be the one that ends the wait. */
static bool find_compiler(const struct comparison *comparison, const struct slice_sums *waited,
                          const struct cause *cause, struct link *link)
{
    struct interval window = {waited->start_ns, waited->end_ns};
    for (struct track_slices run = {0}; track_slices_next(comparison->slow, &run);) {
        double ns = 0;
        for (const struct slice *slice = run.first; slice < run.end; slice++)
            ns += is_drivers_compiling(comparison->paths, slice) ? slice_time_within(slice, window) : 0;
        if (run.first->track == cause->culprit.track || ns < (double)cause->culprit.excess_ns / 3 ||
            !frame_shares_process(comparison->paths->zones.capture, comparison->slow->frame,
                                  run.first->track))
            continue;
        *link = (struct link){thread_examine(comparison, run.first->track, window, EXAMINE_RUNNING).culprit,
                              LINK_WAKER, .is_inferred = true};
        return link->culprit.activity_role == ROLE_SHADER_COMPILER;
    }
    return false;
}

/* The pipeline that the frame made, if it made just one. */
static struct object_finding new_pipeline(const struct comparison *comparison)
{
    uint32_t label = 0;
    array_each (call, &comparison->slow->graphics_calls) {
        if (wait_object_of(comparison->paths->zones.capture, call->label).type != OBJECT_PIPELINE)
            continue;
        if (label && label != call->label)
            return (struct object_finding){0};
        label = call->label;
    }
    return (struct object_finding){label ? OBJECT_PIPELINE : OBJECT_NONE, .label = label};
}

bool follow_gpu(const struct comparison *comparison, const struct slice_sums *waited, struct cause *cause)
{
    const struct culprit *own = &cause->culprit;
    bool is_wait =
        own->kind == CAUSE_GPU || (own->state == TIME_BLOCKED && waited->longest->is_in_graphics_call);
    struct link link;
    if (!is_wait || own->activity_role == ROLE_SHADER_COMPILER)
        return false;
    if (find_compiler(comparison, waited, cause, &link))
        link.culprit.object = new_pipeline(comparison);
    else if (!find_pass(comparison, cause, &link))
        return false;
    cause->first_link = (uint32_t)comparison->links->count;
    cause->link_count = 1;
    array_push(comparison->links, link);
    return true;
}
