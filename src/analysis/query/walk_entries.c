#include "analysis/query/walk_entries.h"

#include "analysis/heap/heap_peak.h"
#include "analysis/query/walk.h"
#include "capture/read/event_order.h"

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
    if (note->kind == EVENT_FIBER && note->value != FIBER_SEEN)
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
        int64_t middle_ns = entry->time_ns + (entry_end_ns(&walk->series->is, entry) - entry->time_ns) / 2;
        uint32_t thread = entry_ends_block(entry) ? entry->other_track : entry->track;
        array_push(&walker->asked, (struct moment){zone_track_at(walker, thread, middle_ns),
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

static void give(const struct entry_walk *walk, const struct entry *entry, uint32_t zone)
{
    (entry_ends_block(entry) ? walk->on_free : walk->on_entry)(walk->context, entry, zone);
}

static void give_batch(struct entry_walker *walker)
{
    if (!walker->batch.count)
        return;
    walker->zones.count = 0;
    array_extend(&walker->zones, walker->batch.count);
    find_zones(walker);
    for (size_t i = 0; i < walker->batch.count; i++)
        give(walker->walk, &walker->batch.items[i], walker->zones.items[i]);
    walker->batch.count = 0;
}

/* Returns whether the walk takes it. What a view takes becomes an allocation. */
static bool adapt_to_view(const struct entry_walk *walk, struct entry *entry)
{
    enum heap_view view = walk->series->view;
    if (!view)
        return !entry_ends_block(entry) || (walk->on_free && entry->state != STATE_LEAKED);
    if (entry->state != (view == HEAP_LEAKS ? STATE_LEAKED : STATE_FREED_AT_ONCE))
        return false;
    entry->state = STATE_ALLOCATED;
    entry->time_ns = view == HEAP_LEAKS ? entry->born_ns : entry->time_ns;
    return true;
}

static void take_entries(struct entry_walker *walker, entry_array *entries, bool is_within_window)
{
    const struct entry_walk *walk = walker->walk;
    array_each (entry, entries) {
        if (!adapt_to_view(walk, entry) || !entry_has_label(walk->capture, entry, walk->label) ||
            !(is_within_window ||
              intervals_touch(walk->windows, entry->time_ns, entry_end_ns(&walk->series->is, entry))))
            continue;
        if (walk->zones)
            array_push(&walker->batch, *entry);
        else
            give(walk, entry, ROOT_PATH);
    }
    if (walker->batch.count >= BATCH_ENTRIES)
        give_batch(walker);
}

static void walk_blocks(const struct entry_walk *walk)
{
    struct entry_walker walker = {.walk = walk};
    entry_array loaded = {0};
    const interval_array *windows = walk->windows;
    bool wants_leaks = walk->series->view == HEAP_LEAKS;
    if (walk->zones)
        load_fiber_switches(&walker);
    array_each (block, &(walk->series->view ? capture_heap(walk->capture) : walk->series)->blocks) {
        if (wants_leaks ? !block->leaks : !intervals_touch(windows, block->first_ns, block->last_ns))
            continue;
        const struct interval *window = &windows->items[intervals_first_after(windows, block->first_ns)];
        capture_load_entries(walk->capture, block, &loaded);
        take_entries(&walker, &loaded,
                     !wants_leaks && window->start_ns <= block->first_ns && block->last_ns < window->end_ns);
    }
    give_batch(&walker);
    array_free(&loaded);
    array_free(&walker.batch);
    array_free(&walker.fiber_switches);
    array_free(&walker.asked);
    array_free(&walker.zones);
}

void walk_entries(const struct entry_walk *walk)
{
    if (!walk->series || !walk->windows->count)
        return;
    if (walk->series->view != HEAP_PEAK) {
        walk_blocks(walk);
        return;
    }
    entry_array holders = {0};
    struct peak_search search = {.windows = walk->windows};
    heap_replay(walk->capture, array_last(walk->windows)->end_ns, walk->label, peak_search_take, &search);
    peak_search_finish(&search, &holders);
    array_each (holder, &holders)
        give(walk, holder, ROOT_PATH);
    array_free(&holders);
}
