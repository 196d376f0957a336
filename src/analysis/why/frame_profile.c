#include "analysis/why/frame_profile.h"

#include "analysis/query/seen_fibers.h"
#include "analysis/query/walk.h"
#include "analysis/query/walk_entries.h"
#include "analysis/why/frame_account.h"
#include "analysis/why/graphics_calls.h"
#include "base/units.h"

enum {
    KEPT_SLICES = 32
};

/* Frames of different threads may overlap, so each entry knows how far any up to it reaches. */
struct by_start {
    struct frame_profile *profile;
    int64_t reach_ns;
};

struct filling {
    ARRAY(struct by_start) order;
    int64_t margin_ns;
    struct profile_paths *paths;
    const struct capture_series *series;
    bool is_of_locks;
    struct seen_fibers fibers;
};

static struct zone_cell *cell_of(struct frame_profile *profile, uint32_t track, uint32_t path)
{
    uint32_t number = map_get(&profile->index, map_key(track, path));
    if (!number) {
        array_push(&profile->cells, (struct zone_cell){.track = track, .path = path});
        number = (uint32_t)profile->cells.count;
        map_put(&profile->index, map_key(track, path), number);
    }
    return &profile->cells.items[number - 1];
}

/* The outermost zone of a collector in the path, or 0. */
static uint32_t collection_in(const struct profile_paths *paths, uint32_t path)
{
    const struct paths *zones = &paths->zones;
    uint32_t outermost = 0;
    for (; path && paths->collector_category; path = zones->all.items[path].parent)
        if (capture_site(zones->capture, zones->all.items[path].site).category == paths->collector_category)
            outermost = path;
    return outermost;
}

static void enter_pauses(struct frame_profile *profile, const struct profile_paths *paths,
                         const struct slices *slices)
{
    struct pauses *pauses = &profile->pauses;
    int64_t start_ns = profile->frame->start_ns, end_ns = frame_end_ns(profile->frame);
    for (size_t i = slices_first_reaching(slices, start_ns); i < slices->count && slices->times[i] < end_ns;
         i++) {
        struct interval time = {MAX(slices->times[i], start_ns), MIN(slices->times[i + 1], end_ns)};
        uint32_t zone = collection_in(paths, slices->paths[i]);
        if (!zone || time.end_ns <= time.start_ns)
            continue;
        array_push(&pauses->times, time);
        if (time.end_ns - time.start_ns > pauses->longest_ns) {
            pauses->longest_ns = time.end_ns - time.start_ns;
            pauses->track = slices->track;
            pauses->zone = zone;
        }
    }
}

static void enter_slices(struct frame_profile *profile, const struct profile_paths *paths,
                         const struct slices *slices)
{
    int64_t start_ns = profile->frame->start_ns, end_ns = frame_end_ns(profile->frame);
    bool is_paused =
        profile->pauses.ns && frame_shares_process(paths->zones.capture, profile->frame, slices->track);
    for (size_t i = slices_first_reaching(slices, start_ns); i < slices->count && slices->times[i] < end_ns;
         i++) {
        int64_t ns = MIN(slices->times[i + 1], end_ns) - MAX(slices->times[i], start_ns);
        ns -= is_paused ? pauses_within(&profile->pauses, slices->times[i], slices->times[i + 1]) : 0;
        bool begins = slices->flags[i] & SLICE_BEGINS && slices->times[i] >= start_ns;
        if (slices->paths[i] == ROOT_PATH || (!ns && !begins))
            continue;
        struct zone_cell *cell = cell_of(profile, slices->track, slices->paths[i]);
        cell->count += begins;
        cell->ns += ns;
        cell->last_end_ns = MAX(cell->last_end_ns, slices->times[i + 1]);
        if (ns >= cell->longest_ns) {
            cell->longest_ns = ns;
            cell->longest_end_ns = slices->times[i + 1];
        }
    }
}

static size_t first_reaching(const struct filling *filling, int64_t time_ns)
{
    size_t low = 0, high = filling->order.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (filling->order.items[middle].reach_ns > time_ns)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

/* Declares `profile` as each one that may touch the time from `first_ns` to `last_ns`. */
#define each_profile_near(profile, filling, first_ns, last_ns)                            \
    for (size_t at_ = first_reaching(filling, first_ns);                                  \
         at_ < (filling)->order.count &&                                                  \
         ((profile) = (filling)->order.items[at_].profile)->frame->start_ns <= (last_ns); \
         at_++)

static void on_pauses(void *context, const struct slices *slices)
{
    const struct filling *filling = context;
    struct frame_profile *profile;
    each_profile_near (profile, filling, slices->times[0], slices->times[slices->count])
        if (frame_shares_process(filling->paths->zones.capture, profile->frame, slices->track))
            enter_pauses(profile, filling->paths, slices);
}

static void on_slices(void *context, const struct slices *slices)
{
    const struct filling *filling = context;
    struct frame_profile *profile;
    each_profile_near (profile, filling, slices->times[0], slices->times[slices->count])
        if (profile->depth >= DEPTH_CELLS)
            enter_slices(profile, filling->paths, slices);
}

static enum time_state state_of(const struct capture_series *series, const struct entry *entry)
{
    if (!series->is.weights_last)
        return TIME_RUNNING;
    return entry->state == STATE_PREEMPTED ? TIME_PREEMPTED
           : entry->state == STATE_LATE    ? TIME_LATE
                                           : TIME_BLOCKED;
}

/* A fiber's frame is made of what threads did for that fiber, and of the times when it had no thread. Those
 * are only polled, so a wait on either side of the frame may reach into it. Returns whether the slice counts.
 */
static bool give_to_fiber(const struct filling *filling, const struct frame *frame, struct slice *slice)
{
    const struct capture *capture = filling->paths->zones.capture;
    int64_t start_ns = MAX(slice->start_ns, frame->start_ns),
            end_ns = MIN(slice->end_ns, frame_end_ns(frame));
    if (slice->track == frame->track) {
        int64_t middle_ns = slice->start_ns + (slice->end_ns - slice->start_ns) / 2;
        return (middle_ns >= start_ns && middle_ns <= end_ns) || end_ns - start_ns > POLLING_ERROR_NS;
    }
    if (track_is_fiber(capture, slice->track) || path_has_role(filling->paths, slice->path, ROLE_SCHEDULER))
        return true;
    int64_t time_ns = slice->state == TIME_RUNNING ? slice->start_ns : start_ns + (end_ns - start_ns) / 2;
    slice->track = seen_fiber_at(&filling->fibers, slice->track, time_ns) ?: slice->track;
    if (slice->other_track)
        slice->other_track =
            seen_fiber_at(&filling->fibers, slice->other_track, time_ns) ?: slice->other_track;
    return true;
}

static void on_entry(void *context, const struct entry *entry, uint32_t zone)
{
    const struct filling *filling = context;
    /* What the samples around it share is good enough for sums, but would be a guess in a rare frame. */
    uint32_t path = entry->state == STATE_UNSEEN ? ROOT_PATH : profile_path(filling->paths, entry->stack);
    if (facts_of(filling->paths, path)->role == ROLE_FILLER)
        return;
    struct slice slice = {entry->track,
                          entry->other_track,
                          path,
                          zone,
                          entry->label,
                          profile_path(filling->paths, entry->other_stack),
                          state_of(filling->series, entry),
                          kind_of_time(filling->paths, path, entry->state),
                          .is_caller_guessed = entry->state == STATE_UNSEEN,
                          .is_lock_wait = filling->is_of_locks,
                          .count = (float)entry->count,
                          .start_ns = entry->time_ns,
                          .end_ns = entry_end_ns(&filling->series->is, entry)};
    struct frame_profile *profile;
    each_profile_near (profile, filling, slice.start_ns - filling->margin_ns, slice.end_ns) {
        const struct frame *frame = profile->frame;
        slice.track = entry->track;
        slice.other_track = entry->other_track;
        if (slice.start_ns >= frame_end_ns(frame) + (profile->depth == DEPTH_SLOW ? filling->margin_ns : 0) ||
            (track_is_fiber(filling->paths->zones.capture, frame->track) &&
             !give_to_fiber(filling, frame, &slice)) ||
            (profile->depth == DEPTH_SAMPLES && slice.state != TIME_RUNNING && slice.track != frame->track))
            continue;
        slice.ns = (double)entry_weight_within(filling->series, entry,
                                               (struct interval){frame->start_ns, frame_end_ns(frame)});
        array_push(&profile->slices, slice);
    }
}

static void on_graphics_call(void *context, const struct entry *entry, uint32_t zone)
{
    (void)zone;
    const struct filling *filling = context;
    struct slice call = {entry->track, .path = profile_path(filling->paths, entry->stack),
                         .label = entry->label, .start_ns = entry->time_ns,
                         .end_ns = entry->time_ns + entry->weight};
    struct frame_profile *profile;
    each_profile_near (profile, filling, call.start_ns, call.end_ns)
        if (call.path)
            array_push(&profile->graphics_calls, call);
}

static void on_allocation(void *context, const struct entry *entry, uint32_t zone)
{
    const struct filling *filling = context;
    uint64_t key = map_key(entry->stack, zone) ^ entry->track * UINT64_C(0x9e3779b97f4a7c15);
    struct frame_profile *profile;
    each_profile_near (profile, filling, entry->time_ns, entry->time_ns) {
        if (profile->depth < DEPTH_CELLS || entry->time_ns >= frame_end_ns(profile->frame))
            continue;
        uint32_t number = map_get(&profile->allocation_index, key);
        if (!number) {
            struct slice place = {entry->track, .path = profile_path(filling->paths, entry->stack),
                                  .zone = zone};
            array_push(&profile->allocations, (struct allocation_cell){place, .stack = entry->stack});
            map_put(&profile->allocation_index, key, number = (uint32_t)profile->allocations.count);
        }
        profile->allocations.items[number - 1].count += entry->count;
        profile->allocations.items[number - 1].bytes += entry->weight;
    }
}

static int compare_starts(const void *a, const void *b)
{
    return COMPARE(((const struct by_start *)a)->profile->frame->start_ns,
                   ((const struct by_start *)b)->profile->frame->start_ns);
}

static void walk_both(const struct walk *walk)
{
    walk_zones(walk);
    walk_spans(walk);
}

static void fill_zones(struct filling *filling, struct capture *capture, const interval_array *windows,
                       const interval_array *cell_windows)
{
    struct walk walk = {capture, &filling->paths->zones, .windows = windows, .on_slices = on_pauses,
                        .context = filling};
    if (filling->paths->collector_category)
        walk_both(&walk);
    array_each (entry, &filling->order) {
        struct pauses *pauses = &entry->profile->pauses;
        intervals_merge(&pauses->times);
        pauses->ns = pauses_within(pauses, 0, INT64_MAX);
    }
    walk.windows = cell_windows;
    walk.on_slices = on_slices;
    walk_both(&walk);
}

static void fill_entries(struct filling *filling, struct capture *capture, const interval_array *windows,
                         const interval_array *cell_windows)
{
    static const struct {
        const char *name;
        bool is_of_locks;
    } series[] = {{"samples", false}, {"waits", false}, {"locks", true}};
    struct paths *zones = filling->paths->zones.all.count > 1 ? &filling->paths->zones : NULL;
    for (size_t i = 0; i < COUNT_OF(series); i++) {
        filling->series = capture_find_series(capture, series[i].name);
        filling->is_of_locks = series[i].is_of_locks;
        walk_entries(
            &(struct entry_walk){capture, filling->series, windows, zones, on_entry, .context = filling});
    }
    walk_entries(&(struct entry_walk){capture, capture_find_series(capture, GRAPHICS_SERIES), windows, NULL,
                                      on_graphics_call, .context = filling});
    walk_entries(&(struct entry_walk){capture, capture_heap(capture), cell_windows, zones, on_allocation,
                                      .context = filling});
}

void frame_profiles_fill(struct frame_profile *profiles, size_t count, struct capture *capture,
                         struct profile_paths *paths)
{
    struct filling filling = {.margin_ns = MIN(3 * paths->period_ns, 15 * MILLISECOND_NS), .paths = paths};
    for (struct frame_profile *profile = profiles; profile < profiles + count; profile++)
        array_push(&filling.order, (struct by_start){profile, frame_end_ns(profile->frame)});
    array_sort(&filling.order, compare_starts);
    interval_array windows = {0}, cell_windows = {0};
    int64_t reach_ns = 0;
    bool has_fibers = false;
    array_each (entry, &filling.order) {
        has_fibers |= track_is_fiber(capture, entry->profile->frame->track);
        struct interval time = {entry->profile->frame->start_ns, frame_end_ns(entry->profile->frame)};
        reach_ns = entry->reach_ns = MAX(reach_ns, time.end_ns);
        if (entry->profile->depth >= DEPTH_CELLS)
            array_push(&cell_windows, time);
        time.end_ns += entry->profile->depth == DEPTH_SLOW ? filling.margin_ns : 0;
        array_push(&windows, time);
    }
    intervals_merge(&windows);
    intervals_merge(&cell_windows);
    fill_zones(&filling, capture, &windows, &cell_windows);
    if (has_fibers)
        seen_fibers_load(&filling.fibers, capture, &windows);
    fill_entries(&filling, capture, &windows, &cell_windows);
    seen_fibers_free(&filling.fibers);
    array_each (entry, &filling.order) {
        graphics_calls_apply(entry->profile, paths);
        frame_account_settle(entry->profile, paths);
    }
    array_free(&windows);
    array_free(&cell_windows);
    array_free(&filling.order);
}

void frame_profile_free(struct frame_profile *profile)
{
    array_free(&profile->cells);
    array_free(&profile->slices);
    array_free(&profile->graphics_calls);
    array_free(&profile->allocations);
    array_free(&profile->pauses.times);
    map_free(&profile->index);
    map_free(&profile->allocation_index);
}

void frame_profile_empty(struct frame_profile *profile)
{
    slice_array slices = {0};
    if (profile->slices.capacity <= KEPT_SLICES)
        array_swap(&slices, &profile->slices);
    frame_profile_free(profile);
    slices.count = 0;
    *profile = (struct frame_profile){.slices = slices};
}
