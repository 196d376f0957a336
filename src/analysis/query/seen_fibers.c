#include "analysis/query/seen_fibers.h"

#include "capture/read/event_order.h"

struct seen_switch {
    uint32_t thread, fiber;
    int64_t time_ns;
};

struct loading {
    struct seen_fibers *fibers;
    const struct capture *capture;
    const interval_array *windows;
};

static int compare_switches(const void *first, const void *second)
{
    const struct seen_switch *a = first, *b = second;
    return a->thread != b->thread ? COMPARE(a->thread, b->thread) : COMPARE(a->time_ns, b->time_ns);
}

static void take_note(void *context, const struct event *note)
{
    const struct loading *loading = context;
    if (note->kind == EVENT_FIBER && note->value == FIBER_SEEN &&
        note->subject < loading->capture->tracks.count &&
        intervals_touch(loading->windows, note->time_ns, note->time_ns + SEEN_FIBER_NS))
        array_push(&loading->fibers->switches,
                   (struct seen_switch){note->track, note->subject, note->time_ns});
}

void seen_fibers_load(struct seen_fibers *fibers, struct capture *capture, const interval_array *windows)
{
    if (!windows->count)
        return;
    capture_visit_notes(capture, MAX(windows->items[0].start_ns - SEEN_FIBER_NS, 0),
                        array_last(windows)->end_ns, take_note, &(struct loading){fibers, capture, windows});
    array_sort(&fibers->switches, compare_switches);
}

uint32_t seen_fiber_at(const struct seen_fibers *fibers, uint32_t thread, int64_t time_ns)
{
    size_t low = 0, high = fibers->switches.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (compare_switches(&fibers->switches.items[middle],
                             &(struct seen_switch){thread, .time_ns = time_ns}) > 0)
            high = middle;
        else
            low = middle + 1;
    }
    const struct seen_switch *latest = low ? &fibers->switches.items[low - 1] : NULL;
    return latest && latest->thread == thread && time_ns - latest->time_ns <= SEEN_FIBER_NS ? latest->fiber
                                                                                            : 0;
}

void seen_fibers_free(struct seen_fibers *fibers)
{
    array_free(&fibers->switches);
}
