#include "analysis/why/explaining.h"

#include "analysis/why/ranking.h"

/* These bound memory, however many spikes there are. */
enum {
    BATCH_ZONE_PROFILES = 1024,
    BATCH_PROFILES = 16384,
};

/* Spikes in a row that are held against the same frames. */
struct neighbourhood {
    size_t anchor, first_spike, end_spike;
    number_array typical, sampled;
};

struct batch {
    struct why *why;
    const struct selection *selection;
    enum profile_depth sampled_depth;
    ARRAY(struct neighbourhood) neighbourhoods;
    ARRAY(struct frame_profile) profiles; /* of which as many are in use as there are numbers */
    size_t with_zones;
    struct map numbers; /* by a frame's number, doubled, or a spike's position, doubled, plus 1 */
};

static struct frame_profile *profile_at(const struct batch *batch, uint64_t key)
{
    return &batch->profiles.items[map_get(&batch->numbers, key) - 1];
}

static void want_profile(struct batch *batch, uint64_t key, const struct frame *frame,
                         enum profile_depth depth)
{
    if (!map_get(&batch->numbers, key)) {
        array_extend(&batch->profiles, batch->numbers.count + 1);
        batch->profiles.items[batch->numbers.count].frame = frame;
        map_put(&batch->numbers, key, (uint32_t)batch->numbers.count + 1);
    }
    struct frame_profile *profile = profile_at(batch, key);
    batch->with_zones += depth >= DEPTH_CELLS && profile->depth < DEPTH_CELLS;
    profile->depth = MAX(profile->depth, depth);
}

static void want_frames(struct batch *batch, const number_array *numbers, enum profile_depth depth)
{
    array_each (number, numbers)
        want_profile(batch, 2 * *number, &batch->selection->frames.all.items[*number], depth);
}

static void add_spike(struct batch *batch, const struct typical_pool *pool, size_t position)
{
    const struct spike *spike = &batch->why->spikes.items[position];
    size_t anchor = typical_pool_anchor(pool, spike->around);
    if (!batch->neighbourhoods.count || array_last(&batch->neighbourhoods)->anchor != anchor) {
        struct neighbourhood near = {anchor, .first_spike = position};
        typical_frames_near(pool, anchor, &near.typical, &near.sampled);
        want_frames(batch, &near.typical, DEPTH_CELLS);
        want_frames(batch, &near.sampled, batch->sampled_depth);
        array_push(&batch->neighbourhoods, near);
    }
    array_last(&batch->neighbourhoods)->end_spike = position + 1;
    want_profile(batch, 2 * position + 1, &spike->seen, DEPTH_SLOW);
}

static struct profile_list list_profiles(const struct batch *batch, const number_array *numbers)
{
    const struct frame_profile **profiles = memory_zeroed(numbers->count + 1, sizeof(void *));
    for (size_t i = 0; i < numbers->count; i++)
        profiles[i] = profile_at(batch, 2 * numbers->items[i]);
    return (struct profile_list){profiles, numbers->count};
}

static void explain_neighbours(const struct batch *batch, const struct neighbourhood *near)
{
    struct why *why = batch->why;
    struct profile_list frames = list_profiles(batch, &near->typical),
                        sampled = list_profiles(batch, &near->sampled);
    struct typical_profile typical;
    typical_profile_make(&typical, frames, sampled, batch->sampled_depth);
    free((void *)frames.items);
    free((void *)sampled.items);
    /* A hang in the very first frame is held against nothing. */
    if (!typical.frame_count && near->anchor == batch->selection->frames.all.count)
        typical.frame_count = typical.sampled_count = 1;
    for (size_t position = near->first_spike; position < near->end_spike; position++) {
        struct spike *spike = &why->spikes.items[position];
        if (spike->lacks_detail)
            continue;
        spike->typical_ns = typical.frame_count ? typical.duration_ns : spike->duration_ns;
        find_causes(spike, &(struct comparison){&why->paths, profile_at(batch, 2 * position + 1), &typical,
                                                batch->selection->chosen, &why->links});
    }
    typical_profile_free(&typical);
}

static void explain_batch(struct batch *batch)
{
    frame_profiles_fill(batch->profiles.items, batch->numbers.count, batch->selection->capture,
                        &batch->why->paths);
    array_each (near, &batch->neighbourhoods) {
        explain_neighbours(batch, near);
        array_free(&near->typical);
        array_free(&near->sampled);
    }
    for (size_t i = 0; i < batch->numbers.count; i++)
        frame_profile_empty(&batch->profiles.items[i]);
    batch->neighbourhoods.count = batch->with_zones = 0;
    map_free(&batch->numbers);
}

void explain_spikes(struct why *why, const struct typical_pool *pool)
{
    const struct selection *selection = pool->selection;
    bool seeks_on_other_threads = selection->chosen || !why->spikes.items[0].seen.track;
    struct batch batch = {why, selection,
                          .sampled_depth = seeks_on_other_threads ? DEPTH_WAITS : DEPTH_SAMPLES};
    for (size_t position = 0; position < why->spikes.count; position++) {
        if (!why->spikes.items[position].lacks_detail)
            add_spike(&batch, pool, position);
        if (batch.with_zones >= BATCH_ZONE_PROFILES || batch.numbers.count >= BATCH_PROFILES)
            explain_batch(&batch);
    }
    explain_batch(&batch);
    array_each (profile, &batch.profiles)
        frame_profile_free(profile);
    array_free(&batch.profiles);
    array_free(&batch.neighbourhoods);
}
