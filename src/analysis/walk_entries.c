#include "analysis/walk_entries.h"

#include "analysis/walk.h"
#include "capture/event_order.h"

enum {
    BATCH_ENTRIES = 1 << 18
};

/* A moment on a track: where an entry's zone is looked for, or where a thread took up a fiber. */
struct moment {
    uint32_t track, value;
    int64_t time_ns;
};
typedef ARRAY(struct moment) moment_array;

struct entry_walker {
    const struct entry_walk *walk;
    entry_array batch;
    moment_array fiber_switches; /* value: the fiber's track */
    moment_array asked;          /* value: a position in the batch */
    u32_array zones;
};

static int compare_moments(const void *first, const void *second)
{
    const struct moment *a = first, *b = second;
    return a->track != b->track ? COMPARE(a->track, b->track) : COMPARE(a->time_ns, b->time_ns);
}

static size_t first_from(const moment_array *moments, uint32_t track, int64_t time_ns)
{
    size_t low = 0, high = moments->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (compare_moments(&moments->items[middle], &(struct moment){.track = track, .time_ns = time_ns}) >=
            0)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

static void take_switch(void *context, const struct event *note)
{
    struct entry_walker *walker = context;
    if (note->kind == EVENT_FIBER)
        array_push(&walker->fiber_switches, (struct moment){note->track, note->subject, note->time_ns});
}

static void load_fiber_switches(struct entry_walker *walker)
{
    struct capture *capture = walker->walk->capture;
    bool has_fibers = false;
    array_each (track, &capture->tracks)
        has_fibers |= track->is.kind == TRACK_FIBER;
    if (has_fibers)
        capture_visit_notes(capture, 0, array_last(walker->walk->windows)->end_ns, take_switch, walker);
    array_sort(&walker->fiber_switches, compare_moments);
}

static uint32_t zone_track_at(const struct entry_walker *walker, uint32_t thread, int64_t time_ns)
{
    size_t after = first_from(&walker->fiber_switches, thread, time_ns);
    const struct moment *latest = after ? &walker->fiber_switches.items[after - 1] : NULL;
    return latest && latest->track == thread && latest->value ? latest->value : thread;
}

static void answer_from_slices(void *context, const struct slices *slices)
{
    struct entry_walker *walker = context;
    for (size_t at = first_from(&walker->asked, slices->track, slices->times[0]); at < walker->asked.count;
         at++) {
        const struct moment *asked = &walker->asked.items[at];
        if (asked->track != slices->track || asked->time_ns >= slices->times[slices->count])
            break;
        walker->zones.items[asked->value] = slices->paths[slices_first_reaching(slices, asked->time_ns + 1)];
    }
}

static void find_zones(struct entry_walker *walker)
{
    const struct entry_walk *walk = walker->walk;
    interval_array instants = {0};
    walker->asked.count = 0;
    array_each (entry, &walker->batch) {
        int64_t middle_ns = entry->time_ns + (entry_end_ns(walk->series, entry) - entry->time_ns) / 2;
        array_push(&walker->asked, (struct moment){zone_track_at(walker, entry->track, middle_ns),
                                                   (uint32_t)(entry - walker->batch.items), middle_ns});
        array_push(&instants, (struct interval){middle_ns, middle_ns + 1});
    }
    array_sort(&walker->asked, compare_moments);
    intervals_merge(&instants);
    walk_zones(&(struct walk){.capture = walk->capture,
                              .paths = walk->zones,
                              .windows = &instants,
                              .on_slices = answer_from_slices,
                              .context = walker});
    array_free(&instants);
}

static void give_batch(struct entry_walker *walker)
{
    const struct entry_walk *walk = walker->walk;
    walker->zones.count = 0;
    array_extend(&walker->zones, walker->batch.count);
    if (walk->zones)
        find_zones(walker);
    for (size_t i = 0; i < walker->batch.count; i++)
        walk->on_entry(walk->context, &walker->batch.items[i], walker->zones.items[i]);
    walker->batch.count = 0;
}

void walk_entries(const struct entry_walk *walk)
{
    if (!walk->series || !walk->windows->count)
        return;
    struct entry_walker walker = {.walk = walk};
    entry_array loaded = {0};
    if (walk->zones)
        load_fiber_switches(&walker);
    array_each (block, &walk->series->blocks) {
        if (!intervals_touch(walk->windows, block->first_ns, block->last_ns))
            continue;
        capture_load_entries(walk->capture, block, &loaded);
        array_each (entry, &loaded)
            if (intervals_touch(walk->windows, entry->time_ns, entry_end_ns(walk->series, entry)))
                array_push(&walker.batch, *entry);
        if (!walk->zones || walker.batch.count >= BATCH_ENTRIES)
            give_batch(&walker);
    }
    give_batch(&walker);
    array_free(&loaded);
    array_free(&walker.batch);
    array_free(&walker.fiber_switches);
    array_free(&walker.asked);
    array_free(&walker.zones);
}
