#include "analysis/frames/gpu_times.h"

#include "analysis/query/walk.h"
#include "analysis/query/walk_entries.h"
#include "analysis/why/roles.h"
#include "capture/model/gpu_model.h"

struct gathering {
    const struct selection *selection;
    const struct track *thread;
    uint32_t track;
    struct frame_parts *parts;
    struct map is_wait; /* by stack, plus 1 */
    interval_array in_waits, not_running, preempted, gpu_busy, unmeasured;
};

static bool is_own_queue(const struct gathering *gathering, uint32_t track)
{
    const struct capture *capture = gathering->selection->capture;
    return capture_track_is_gpu(capture, track) &&
           capture->tracks.items[track].is.process == gathering->thread->process;
}

static void on_span(void *context, const struct whole_zone *zone)
{
    struct gathering *gathering = context;
    const struct capture *capture = gathering->selection->capture;
    if (!is_own_queue(gathering, zone->track))
        return;
    if (!strcmp(capture_text(capture, capture_site(capture, zone->site).name), LABEL_NOT_MEASURED))
        array_push(&gathering->unmeasured, (struct interval){zone->start_ns, zone->start_ns + 1});
    else if (zone->depth == 1)
        array_push(&gathering->gpu_busy, (struct interval){zone->start_ns, zone->end_ns});
}

static void on_gpu_work(void *context, const struct entry *entry, uint32_t zone)
{
    (void)zone;
    const struct gathering *gathering = context;
    const struct frames *frames = &gathering->selection->frames;
    size_t low = 0, high = frames->all.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (frame_end_ns(&frames->all.items[middle]) > entry->time_ns)
            high = middle;
        else
            low = middle + 1;
    }
    if (low == frames->all.count || frames->all.items[low].start_ns > entry->time_ns ||
        !is_own_queue(gathering, entry->track))
        return;
    int64_t *gpu_ns = &gathering->parts[low].ns[PART_GPU];
    *gpu_ns = MIN(MAX(*gpu_ns, 0) + MIN(entry->weight, TIME_LIMIT_NS), TIME_LIMIT_NS);
}

static void on_call(void *context, const struct entry *entry, uint32_t zone)
{
    (void)zone;
    struct gathering *gathering = context;
    const struct capture *capture = gathering->selection->capture;
    if (!map_get(&gathering->is_wait, entry->stack)) {
        const struct located_function *call;
        enum role role = capture_location(capture, capture_stack(capture, entry->stack).location, &call)
                             ? role_of_site(capture, call->site)
                             : ROLE_NONE;
        map_put(&gathering->is_wait, entry->stack, 1 + (role == ROLE_PRESENT || role == ROLE_READBACK));
    }
    if (entry->track == gathering->track && map_get(&gathering->is_wait, entry->stack) - 1)
        array_push(&gathering->in_waits, (struct interval){entry->time_ns, entry->time_ns + entry->weight});
}

static void on_wait(void *context, const struct entry *entry, uint32_t zone)
{
    (void)zone;
    struct gathering *gathering = context;
    struct interval time = {entry->time_ns, entry->time_ns + entry->weight};
    if (entry->track == gathering->track)
        array_push(&gathering->not_running, time);
    if (entry->track == gathering->track && entry->state == STATE_PREEMPTED)
        array_push(&gathering->preempted, time);
}

static int64_t time_within(const interval_array *intervals, const struct frame *frame)
{
    int64_t ns = 0;
    for (size_t at = intervals_first_after(intervals, frame->start_ns);
         at < intervals->count && intervals->items[at].start_ns < frame_end_ns(frame); at++)
        ns += MIN(intervals->items[at].end_ns, frame_end_ns(frame)) -
              MAX(intervals->items[at].start_ns, frame->start_ns);
    return ns;
}

static void gather(struct gathering *gathering, const interval_array *windows)
{
    struct capture *capture = gathering->selection->capture;
    static const struct {
        const char *name;
        void (*on_entry)(void *context, const struct entry *entry, uint32_t zone);
    } series[] = {{GPU_SERIES, on_gpu_work}, {GRAPHICS_SERIES, on_call}, {"waits", on_wait}};
    for (size_t i = 0; i < COUNT_OF(series); i++)
        walk_entries(&(struct entry_walk){capture, capture_find_series(capture, series[i].name), windows,
                                          NULL, series[i].on_entry, .context = gathering});
    walk_spans(&(struct walk){capture, .windows = windows, .on_zone = on_span, .context = gathering});
    array_each (wait, &gathering->in_waits)
        array_push(&gathering->not_running, *wait);
    intervals_merge(&gathering->in_waits);
    intervals_merge(&gathering->not_running);
    intervals_merge(&gathering->preempted);
    intervals_merge(&gathering->gpu_busy);
    intervals_merge(&gathering->unmeasured);
}

/* The frames must be those of one thread, which follow each other. */
static uint32_t thread_of(const struct frames *frames)
{
    array_each (frame, &frames->all)
        if (frame->track != frames->all.items->track)
            return 0;
    return frames->all.count ? frames->all.items->track : 0;
}

struct frame_parts *gpu_times_of(const struct selection *selection)
{
    const struct frame *frames = selection->frames.all.items;
    uint32_t track = capture_find_series(selection->capture, GPU_SERIES) ? thread_of(&selection->frames) : 0;
    if (!track || !selection->numbers.count || selection->is_thinned)
        return NULL;
    struct gathering gathering = {selection, &selection->capture->tracks.items[track].is, track,
                                  .parts =
                                      memory_zeroed(selection->frames.all.count, sizeof *gathering.parts)};
    for (size_t number = 0; number < selection->frames.all.count; number++)
        gathering.parts[number].ns[PART_GPU] = -1;
    struct interval window = {frames[selection->numbers.items[0]].start_ns,
                              frame_end_ns(&frames[*array_last(&selection->numbers)])};
    gather(&gathering, &(interval_array){.items = &window, .count = 1});
    interval_array for_gpu = {0}, gpu_idle = {0}, for_display = {0};
    intervals_intersect(&gathering.in_waits, &gathering.gpu_busy, &for_gpu);
    intervals_subtract(&gathering.in_waits, &gathering.gpu_busy, &gpu_idle);
    intervals_subtract(&gpu_idle, &gathering.preempted, &for_display);
    array_each (number, &selection->numbers) {
        int64_t *ns = gathering.parts[*number].ns;
        ns[PART_CPU] = frames[*number].duration_ns - time_within(&gathering.not_running, &frames[*number]);
        ns[PART_GPU_WAIT] = time_within(&for_gpu, &frames[*number]);
        ns[PART_DISPLAY_WAIT] = time_within(&for_display, &frames[*number]);
        if (ns[PART_GPU] < 0 || time_within(&gathering.unmeasured, &frames[*number]))
            ns[PART_GPU] = ns[PART_GPU_WAIT] = ns[PART_DISPLAY_WAIT] = -1;
    }
    array_free(&for_gpu);
    array_free(&gpu_idle);
    array_free(&for_display);
    array_free(&gathering.preempted);
    array_free(&gathering.in_waits);
    array_free(&gathering.not_running);
    array_free(&gathering.gpu_busy);
    array_free(&gathering.unmeasured);
    map_free(&gathering.is_wait);
    return gathering.parts;
}
