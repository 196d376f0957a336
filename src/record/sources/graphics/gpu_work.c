#include "base/units.h"
#include "record/sources/graphics/graphics.h"
#include "wire/graphics.h"

#include <stddef.h>
#include <stdio.h>

#define CLOCK_ERROR_NS (10 * MILLISECOND_NS)

enum {
    MAX_QUEUES = 1 << 12
};

struct open_zone {
    uint32_t site, stack;
    int64_t start_ns, self_ns;
};

struct writing {
    struct graphics *graphics;
    uint32_t track;
    int64_t submitted_ns;
    struct open_zone open[WIRE_MAX_GPU_STAMPS];
    size_t depth;
};

static void begin_zone(struct writing *writing, uint32_t name, int64_t time_ns)
{
    struct writer *writer = writing->graphics->writer;
    uint32_t site = writer_site(writer, (struct site){name, .category = writer_text(writer, "GPU")}),
             parent = writing->depth ? writing->open[writing->depth - 1].stack : 0;
    writing->open[writing->depth++] =
        (struct open_zone){site, graphics_stack(writing->graphics, parent, site, false), .start_ns = time_ns};
}

/* The span stands where the GPU did the work, and the entry in the frame that asked for it. */
static void end_zone(struct writing *writing, int64_t time_ns)
{
    struct graphics *graphics = writing->graphics;
    const struct open_zone *zone = &writing->open[--writing->depth];
    writer_event(graphics->writer,
                 &(struct event){EVENT_SPAN, writing->track, zone->start_ns, time_ns - zone->start_ns,
                                 zone->site, .value = SPAN_UNLISTED});
    series_writer_add_entry(
        sampled_series_writer(graphics->sampled), graphics->gpu_series,
        &(struct entry){writing->submitted_ns, zone->self_ns, writing->track, zone->stack, .count = 1});
}

/* Stamps may be a little out of order, as the GPU overlaps its commands. */
static void write_zones(struct writing *writing, const struct graphics_record *record,
                        const struct wire_gpu_work *work, const int64_t *times_ns)
{
    int64_t time_ns = times_ns[0];
    begin_zone(writing, writer_text(writing->graphics->writer, GPU_WORK_ZONE), time_ns);
    for (uint32_t i = 1; i < work->stamp_count; i++) {
        writing->open[writing->depth - 1].self_ns += MAX(times_ns[i] - time_ns, 0);
        time_ns = MAX(time_ns, times_ns[i]);
        if (work->stamps[i].name && i + 1 < work->stamp_count)
            begin_zone(writing, arena_names_string(record->names, work->stamps[i].name), time_ns);
        else if (writing->depth > 1)
            end_zone(writing, time_ns);
    }
    while (writing->depth)
        end_zone(writing, time_ns);
}

/* Returns false for a time that has yet to come. */
static bool place(const struct graphics *graphics, const struct graphics_record *record,
                  uint64_t monotonic_ns, int64_t *time_ns)
{
    uint64_t origin_ns = (uint64_t)graphics->timebase->origin_ns,
             since_ns = MAX(monotonic_ns, origin_ns) - origin_ns;
    *time_ns = (int64_t)since_ns;
    return since_ns <= (uint64_t)(record->time_ns + CLOCK_ERROR_NS);
}

bool graphics_take_gpu_work(struct graphics *graphics, const struct graphics_record *record)
{
    struct wire_gpu_work work;
    size_t head_bytes = offsetof(struct wire_gpu_work, stamps);
    if (record->body_bytes < head_bytes || record->body_bytes > sizeof work)
        return false;
    memcpy(&work, record->body, record->body_bytes);
    struct writing writing = {.graphics = graphics};
    int64_t times_ns[WIRE_MAX_GPU_STAMPS];
    bool is_sane =
        work.queue < MAX_QUEUES && head_bytes + work.stamp_count * sizeof *work.stamps == record->body_bytes;
    writing.submitted_ns = MIN(timebase_ns(graphics->timebase, work.submitted_ticks), record->time_ns);
    for (uint32_t i = 0; is_sane && i < work.stamp_count; i++)
        is_sane = place(graphics, record, work.stamps[i].time_ns, &times_ns[i]);
    if (!is_sane)
        return false;
    char name[32];
    snprintf(name, sizeof name, GPU_TRACK_PREFIX "%u", work.queue);
    writing.track = process_tracks_keyed_track(record->processes, record->process, TRACK_SPANS,
                                               writer_text(graphics->writer, name), writing.submitted_ns);
    if (!graphics->gpu_series)
        graphics->gpu_series = sampled_add_series(graphics->sampled, GPU_SERIES, "ns", (struct series){0});
    if (work.stamp_count) {
        write_zones(&writing, record, &work, times_ns);
        return true;
    }
    begin_zone(&writing, writer_text(graphics->writer, LABEL_NOT_MEASURED), writing.submitted_ns);
    end_zone(&writing, writing.submitted_ns);
    graphics->unmeasured_count++;
    return true;
}
