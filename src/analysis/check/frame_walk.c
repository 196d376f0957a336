#include "analysis/check/frame_walk.h"

#include "analysis/query/stack_paths.h"
#include "analysis/query/walk.h"
#include "analysis/query/walk_entries.h"

struct placed_frame {
    struct interval time;
    int64_t reach_ns; /* the latest end of this frame and those that start before it */
    uint32_t track;
    size_t position;
};

struct frame_walker {
    const struct frame_walk *walk;
    ARRAY(struct placed_frame) frames; /* by their starts */
    interval_array windows;
    bool frames_overlap;
    const struct capture_series *series;
    struct stack_paths stacks;
};

struct frame *frames_of_selection(const struct selection *selection)
{
    struct frame *frames = memory_zeroed(selection->numbers.count, sizeof *frames);
    for (size_t position = 0; position < selection->numbers.count; position++)
        frames[position] = *selected_frame(selection, position);
    return frames;
}

uint32_t *roots_of_selection(const struct selection *selection)
{
    uint32_t *roots = memory_zeroed(selection->capture->tracks.count, sizeof *roots);
    for (uint32_t track = 0; track < selection->capture->tracks.count; track++)
        roots[track] = selection_has_track(selection, track) ? ROOT_PATH : SKIPPED_TRACK;
    return roots;
}

static int by_start(const void *a, const void *b)
{
    return COMPARE(((const struct placed_frame *)a)->time.start_ns,
                   ((const struct placed_frame *)b)->time.start_ns);
}

static struct frame_walker start(const struct frame_walk *walk)
{
    struct frame_walker walker = {walk, .stacks.paths = walk->functions};
    for (size_t position = 0; position < walk->frame_count; position++) {
        const struct frame *frame = &walk->frames[position];
        struct interval time = {frame->start_ns, frame_end_ns(frame)};
        array_push(&walker.frames, (struct placed_frame){time, 0, frame->track, position});
        array_push(&walker.windows, time);
    }
    array_sort(&walker.frames, by_start);
    intervals_merge(&walker.windows);
    int64_t reach_ns = 0;
    array_each (frame, &walker.frames) {
        walker.frames_overlap |= frame->time.start_ns < reach_ns;
        frame->reach_ns = reach_ns = MAX(reach_ns, frame->time.end_ns);
    }
    return walker;
}

static void finish(struct frame_walker *walker)
{
    array_free(&walker->frames);
    array_free(&walker->windows);
    stack_paths_free(&walker->stacks);
}

/* The frame after `previous`, or the first, that takes something of this track between those times. */
static const struct placed_frame *next_frame(const struct frame_walker *walker,
                                             const struct placed_frame *previous, uint32_t track,
                                             int64_t first_ns, int64_t last_ns)
{
    const struct placed_frame *frame = previous ? previous + 1 : walker->frames.items;
    for (size_t left = previous ? 0 : walker->frames.count; left;) {
        size_t half = left / 2;
        bool is_before = frame[half].reach_ns <= first_ns;
        frame += is_before ? half + 1 : 0;
        left = is_before ? left - half - 1 : half;
    }
    for (; frame && frame <= array_last(&walker->frames) && frame->time.start_ns <= last_ns; frame++)
        if (frame->time.end_ns > first_ns &&
            (!walker->frames_overlap || !frame->track || frame->track == track))
            return frame;
    return NULL;
}

static void share_slices(void *context, const struct slices *slices)
{
    const struct frame_walker *walker = context;
    const int64_t *times = slices->times;
    for (const struct placed_frame *frame = NULL;
         (frame = next_frame(walker, frame, slices->track, times[0], times[slices->count]));) {
        struct share share = {frame->position,
                              .is_on_frame_thread = !frame->track || frame->track == slices->track};
        for (size_t i = slices_first_reaching(slices, frame->time.start_ns);
             i < slices->count && times[i] < frame->time.end_ns; i++) {
            share.path = slices->paths[i];
            share.weight = MIN(times[i + 1], frame->time.end_ns) - MAX(times[i], frame->time.start_ns);
            share.count = slices->flags[i] & SLICE_BEGINS && times[i] >= frame->time.start_ns;
            if (share.path != ROOT_PATH)
                walker->walk->on_share(walker->walk->context, &share);
        }
    }
}

void frame_walk_zones(const struct frame_walk *walk)
{
    struct frame_walker walker = start(walk);
    uint32_t *roots = roots_of_selection(walk->selection);
    struct walk zones = {.capture = walk->selection->capture,
                         .paths = walk->zones,
                         .roots = roots,
                         .windows = &walker.windows,
                         .on_slices = share_slices,
                         .context = &walker};
    walk_zones(&zones);
    walk_spans(&zones);
    free(roots);
    finish(&walker);
}

static void share_entry(void *context, const struct entry *entry, uint32_t zone)
{
    struct frame_walker *walker = context;
    const struct frame_walk *walk = walker->walk;
    if (!selection_has_track(walk->selection, entry->track))
        return;
    uint32_t path = walk->functions ? stack_path(&walker->stacks, ROOT_PATH, entry->stack) : ROOT_PATH;
    for (const struct placed_frame *frame = NULL;
         (frame = next_frame(walker, frame, entry->track, entry->time_ns,
                             entry_end_ns(&walker->series->is, entry)));)
        walk->on_share(walk->context,
                       &(struct share){frame->position, path,
                                       entry_weight_within(walker->series, entry, frame->time),
                                       entry->time_ns >= frame->time.start_ns ? entry_calls(entry) : 0,
                                       !frame->track || frame->track == entry->track, entry->state, zone});
}

void frame_walk_series(const struct frame_walk *walk, const char *series)
{
    struct frame_walker walker = start(walk);
    walker.series = capture_find_series(walk->selection->capture, series);
    walk_entries(&(struct entry_walk){.capture = walk->selection->capture,
                                      .series = walker.series,
                                      .windows = &walker.windows,
                                      .zones = walk->zones,
                                      .on_entry = share_entry,
                                      .context = &walker});
    finish(&walker);
}
