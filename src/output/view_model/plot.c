#include "output/view_model/plot.h"

#include "analysis/heap/heap_peak.h"
#include "analysis/query/walk.h"
#include "analysis/stats/order.h"
#include "base/error.h"
#include "base/units.h"
#include "capture/read/event_order.h"

#include <errno.h>
#include <math.h>

/* Spans may reach the file a while after their time. */
#define LATENESS_NS SECOND_NS

struct plotting {
    struct lines *lines;
    const struct selection *selection;
    int64_t size_before; /* of the heap, at the range's start */
};

static struct interval time_of(const struct selection *selection)
{
    const interval_array *windows = &selection->windows;
    return windows->count
               ? (struct interval){windows->items[0].start_ns,
                                   MIN(array_last(windows)->end_ns, selection->capture->duration_ns + 1)}
               : (struct interval){0};
}

static void take_note(void *context, const struct event *note)
{
    const struct plotting *plotting = context;
    const struct selection *selection = plotting->selection;
    const struct capture *capture = selection->capture;
    const string_array *names = &selection->query->names;
    if (selection_has_track(selection, note->track) &&
        (!names->count ||
         names_match(names, capture_text(capture, capture_text_of_string(capture, note->subject)))))
        lines_add_value(plotting->lines, capture, note);
}

void plot_values(struct lines *lines, const struct selection *selection)
{
    lines->range = time_of(selection);
    capture_visit_notes(selection->capture, lines->range.start_ns, lines->range.end_ns, take_note,
                        &(struct plotting){lines, selection, 0});
}

static const char heap_name[] = "heap";

static void take_heap_change(void *context, const struct entry *entry, int64_t size)
{
    struct plotting *plotting = context;
    if (entry->time_ns < plotting->lines->range.start_ns)
        plotting->size_before = size;
    lines_add(plotting->lines, heap_name, entry->time_ns, (double)size);
}

int plot_heap(struct lines *lines, const struct selection *selection)
{
    struct plotting plotting = {lines, selection, 0};
    if (!capture_heap(selection->capture))
        return fail(-ENOENT, "%s holds no allocations; record with --alloc", selection->capture->path);
    lines->range = time_of(selection);
    heap_replay(selection->capture, lines->range.end_ns, selection->query->label, take_heap_change,
                &plotting);
    lines_add(lines, heap_name, lines->range.start_ns, (double)plotting.size_before);
    return 0;
}

struct timing {
    const struct selection *selection;
    struct zone_times *times;
    struct paths paths;
    byte_array is_inside;      /* by path */
    ARRAY(size_t) wanted;      /* the frames to time, in the order of their ends */
    i64_array earliest_starts; /* of each of those and all after it */
    size_t cursor;             /* in `wanted`: the first that ends after the latest stretch began */
};

static void add_stretch(struct timing *timing, int64_t start_ns, int64_t end_ns)
{
    const struct frame *frames = timing->selection->frames.all.items;
    const size_t *wanted = timing->wanted.items;
    while (timing->cursor && frame_end_ns(&frames[wanted[timing->cursor - 1]]) > start_ns)
        timing->cursor--;
    while (timing->cursor < timing->wanted.count && frame_end_ns(&frames[wanted[timing->cursor]]) <= start_ns)
        timing->cursor++;
    for (size_t at = timing->cursor; at < timing->wanted.count && timing->earliest_starts.items[at] < end_ns;
         at++) {
        const struct frame *frame = &frames[wanted[at]];
        timing->times->by_frame.items[wanted[at]] +=
            MAX(MIN(end_ns, frame_end_ns(frame)) - MAX(start_ns, frame->start_ns), 0);
    }
}

static void take_slices(void *context, const struct slices *slices)
{
    struct timing *timing = context;
    if (!selection_has_track(timing->selection, slices->track))
        return;
    for (uint32_t path = (uint32_t)timing->is_inside.count; path < timing->paths.all.count; path++) {
        bool is_inside =
            path && (timing->is_inside.items[timing->paths.all.items[path].parent] ||
                     names_match(&timing->selection->query->names, paths_name(&timing->paths, path)));
        array_push(&timing->is_inside, is_inside);
    }
    for (size_t i = 0; i < slices->count; i++)
        if (timing->is_inside.items[slices->paths[i]])
            add_stretch(timing, slices->times[i], slices->times[i + 1]);
}

static void time_frames(struct timing *timing)
{
    struct capture *capture = timing->selection->capture;
    interval_array windows = {0};
    array_extend(&timing->earliest_starts, timing->wanted.count + 1);
    *array_last(&timing->earliest_starts) = INT64_MAX;
    for (size_t at = timing->wanted.count; at--;) {
        const struct frame *frame = &timing->selection->frames.all.items[timing->wanted.items[at]];
        timing->earliest_starts.items[at] = MIN(frame->start_ns, timing->earliest_starts.items[at + 1]);
        array_push(&windows, (struct interval){frame->start_ns, frame_end_ns(frame)});
    }
    intervals_merge(&windows);
    paths_start(&timing->paths, capture);
    struct walk walk = {capture, &timing->paths, .windows = &windows, .on_slices = take_slices,
                        .context = timing};
    walk_zones(&walk);
    walk_spans(&walk);
    paths_free(&timing->paths);
    array_free(&windows);
    array_free(&timing->is_inside);
    array_free(&timing->wanted);
    array_free(&timing->earliest_starts);
}

void plot_zone(struct lines *lines, const struct selection *selection, struct zone_times *times)
{
    const struct capture *capture = selection->capture;
    struct timing timing = {.selection = selection, .times = times};
    if (!selection->numbers.count)
        return;
    times->frames.count = times->revision == capture->revision ? times->frames.count : 0;
    times->revision = capture->revision;
    array_extend(&times->by_frame, selection->frames.all.count);
    array_extend(&times->frames, selection->frames.all.count);
    array_each (number, &selection->numbers) {
        const struct frame *frame = &selection->frames.all.items[*number];
        struct frame *timed = &times->frames.items[*number];
        if (timed->start_ns == frame->start_ns && timed->duration_ns == frame->duration_ns)
            continue;
        array_push(&timing.wanted, *number);
        times->by_frame.items[*number] = 0;
        if (capture->is_complete || frame_end_ns(frame) + LATENESS_NS < capture->watermark_ns)
            *timed = *frame;
    }
    time_frames(&timing);
    lines->range = (struct interval){(int64_t)selection->numbers.items[0],
                                     (int64_t)*array_last(&selection->numbers) + 1};
    array_each (number, &selection->numbers)
        lines_add(lines, selection->query->names.items[0], (int64_t)*number,
                  (double)times->by_frame.items[*number]);
}

void zone_times_free(struct zone_times *times)
{
    array_free(&times->by_frame);
    array_free(&times->frames);
}

static double log_duration(const struct selection *selection, size_t position)
{
    return log((double)MAX(selected_frame(selection, position)->duration_ns, 1));
}

void plot_durations(struct lines *lines, const struct selection *selections, size_t count)
{
    size_t bins = lines->width;
    double least = INFINITY, greatest = 0;
    for (const struct selection *side = selections; side < selections + count; side++)
        for (size_t at = 0; at < side->numbers.count; at++) {
            least = MIN(least, log_duration(side, at));
            greatest = MAX(greatest, log_duration(side, at));
        }
    double step = MAX(greatest - least, 0.01) / (double)bins;
    /* Bins are not equally wide, so they are counted by position and get their starts afterwards. */
    lines->range = (struct interval){0, (int64_t)bins};
    for (size_t side = 0; side < count && isfinite(least); side++) {
        for (size_t bin = 0; bin < bins; bin++)
            lines_add(lines, side ? "old" : "new", (int64_t)bin, 0);
        struct line_column *columns = array_last(&lines->all)->columns;
        for (size_t at = 0; at < selections[side].numbers.count; at++)
            columns[MIN((size_t)((log_duration(&selections[side], at) - least) / step), bins - 1)].least.y++;
        for (size_t bin = 0; bin < bins; bin++) {
            columns[bin].least.x = llround(exp(least + step * (double)bin));
            columns[bin].greatest = columns[bin].least;
        }
    }
}
