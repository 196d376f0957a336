#include "analysis/why/comparison.h"

struct summing {
    usual_array *all;
    struct map numbers;
    double weight; /* of one frame */
};

static void add(struct summing *summing, struct usual more)
{
    uint64_t key = map_key(more.track << 8 | more.kind << 4 | more.state << 1 | more.is_own, more.path);
    uint32_t number = map_get(&summing->numbers, key);
    if (!number) {
        array_push(summing->all,
                   (struct usual){more.track, more.path, more.is_own, more.state, .kind = more.kind});
        map_put(&summing->numbers, key, number = (uint32_t)summing->all->count);
    }
    struct usual *usual = &summing->all->items[number - 1];
    usual->amount += more.amount * summing->weight;
    usual->count += more.count * summing->weight;
    usual->seen_ns += more.seen_ns * summing->weight;
}

static void add_cells(struct typical_profile *typical, struct profile_list frames)
{
    struct summing zones = {&typical->zones, .weight = 1 / (double)frames.count},
                   allocations = {&typical->allocations, .weight = zones.weight};
    double duration_ns = 0, paused_ns = 0;
    for (size_t i = 0; i < frames.count; i++) {
        const struct frame_profile *profile = frames.items[i];
        duration_ns += (double)profile->frame->duration_ns;
        paused_ns += (double)profile->pauses.ns;
        array_each (cell, &profile->cells)
            add(&zones, (struct usual){cell->track, cell->path, cell->track == profile->frame->track,
                                       .amount = (double)cell->ns, .count = (double)cell->count});
        array_each (cell, &profile->allocations)
            add(&allocations, (struct usual){cell->place.track, cell->place.path,
                                             cell->place.track == profile->frame->track,
                                             .amount = (double)cell->bytes, .count = (double)cell->count});
    }
    typical->duration_ns = (int64_t)(duration_ns / (double)frames.count);
    typical->paused_ns = (int64_t)(paused_ns / (double)frames.count);
    map_free(&zones.numbers);
    map_free(&allocations.numbers);
}

static void add_times(struct summing sums[2], struct profile_list frames, bool wants_others_waits,
                      bool wants_rest)
{
    for (size_t i = 0; i < frames.count; i++) {
        const struct frame_profile *profile = frames.items[i];
        sums[0].weight = sums[1].weight = 1 / (double)frames.count;
        array_each (slice, &profile->slices) {
            bool is_own = slice->track == profile->frame->track;
            if (slice->ns > 0 && (!is_own && slice->state != TIME_RUNNING ? wants_others_waits : wants_rest))
                add(&sums[is_own],
                    (struct usual){slice->track, slice->path, is_own, slice->state, slice->kind, slice->ns, 1,
                                   frame_profile_holds_whole(profile, slice) ? slice->ns : 0});
        }
    }
}

void typical_profile_make(struct typical_profile *typical, struct profile_list frames,
                          struct profile_list sampled, enum profile_depth sampled_depth)
{
    *typical = (struct typical_profile){frames.count, .sampled_count = sampled.count};
    if (!frames.count)
        return;
    add_cells(typical, frames);
    struct summing sums[2] = {{.all = &typical->times[0]}, {.all = &typical->times[1]}};
    add_times(sums, sampled, sampled_depth >= DEPTH_WAITS, true);
    add_times(sums, frames, sampled_depth < DEPTH_WAITS, false);
    array_each (usual, &typical->times[false]) {
        uint32_t share = (uint32_t)(1000 * usual->amount / (double)MAX(typical->duration_ns, 1));
        if (usual->state == TIME_BLOCKED && share)
            map_put(&typical->waiting_shares, usual->path,
                    map_get(&typical->waiting_shares, usual->path) + share);
    }
    map_free(&sums[0].numbers);
    map_free(&sums[1].numbers);
}

void typical_profile_free(struct typical_profile *typical)
{
    array_free(&typical->zones);
    array_free(&typical->allocations);
    array_free(&typical->times[0]);
    array_free(&typical->times[1]);
    map_free(&typical->waiting_shares);
}

static void list_if_wanted(const struct comparison *comparison, uint32_t track, struct map *listed,
                           u32_array *parts)
{
    if (!track || (comparison->chosen && !comparison->chosen[track]) || map_get(listed, track))
        return;
    map_put(listed, track, 1);
    array_push(parts, track == comparison->slow->frame->track ? OWN_TRACK : track);
}

void comparison_list_tracks(const struct comparison *comparison, u32_array *parts)
{
    if (comparison_excess_ns(comparison) <= 0 || !comparison->typical->frame_count)
        return;
    if (!comparison->chosen && comparison->slow->frame->track) {
        array_push(parts, OWN_TRACK);
        return;
    }
    struct map listed = {0};
    list_if_wanted(comparison, comparison->slow->frame->track, &listed, parts);
    array_each (cell, &comparison->slow->cells)
        list_if_wanted(comparison, cell->track, &listed, parts);
    array_each (slice, &comparison->slow->slices)
        list_if_wanted(comparison, slice->track, &listed, parts);
    array_each (cell, &comparison->slow->allocations)
        list_if_wanted(comparison, cell->place.track, &listed, parts);
    map_free(&listed);
}

bool comparison_allows_wait(const struct comparison *comparison, int64_t ns)
{
    const struct frame *frame = comparison->slow->frame;
    double by_state_ns[TIME_STATES] = {0};
    array_each (slice, &comparison->slow->slices)
        by_state_ns[slice->state] += slice->track == frame->track ? slice->ns : 0;
    double room_ns = comparison->paths->has_waits && frame->track
                         ? by_state_ns[TIME_BLOCKED]
                         : (double)frame->duration_ns - by_state_ns[TIME_RUNNING];
    return 100 * room_ns >= BULK_PERCENT * (double)ns;
}
