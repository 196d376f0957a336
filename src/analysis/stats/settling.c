/* Decides how much of a growing capture can be tallied for good, and notices when that was too much: names,
 * marks, spans and entries may all come after the watermark. */
#include "analysis/stats/measuring.h"
#include "base/units.h"
#include "capture/read/event_order.h"
#include "capture/read/series_reader.h"

/* After each surprise, more of the newest time stays provisional. */
#define LAG_STEP_NS (50 * MILLISECOND_NS)
#define MAX_LAG_NS (2 * SECOND_NS)

static void mix(uint64_t *hash, uint64_t value)
{
    *hash = (*hash ^ *hash >> 32 ^ value) * 0x9e3779b97f4a7c15u + 1;
}

static void mix_names(uint64_t *hash, const struct measure *measure)
{
    const struct settled *settled = &measure->settled;
    for (uint32_t id = 0; id < settled->used_sites.count; id++) {
        struct site site =
            settled->used_sites.items[id] ? capture_site(measure->capture, id) : (struct site){0};
        mix(hash, map_key(site.name, site.category));
        mix(hash, map_key(site.file, site.line));
    }
    for (uint32_t id = 0; id < settled->used_locations.count; id++) {
        const struct located_function *functions;
        size_t count =
            settled->used_locations.items[id] ? capture_location(measure->capture, id, &functions) : 0;
        mix(hash, count);
        for (size_t i = 0; i < count; i++)
            mix(hash, map_key(functions[i].site, functions[i].is_system));
    }
}

struct span_sum {
    int64_t until_ns;
    uint64_t hash;
};

/* Spans that reach past the settled time are alike before it, wherever they end. */
static void sum_span(void *context, const struct event *span)
{
    struct span_sum *sum = context;
    uint64_t hash = map_key(span->track, span->subject);
    mix(&hash, (uint64_t)span->time_ns);
    mix(&hash, (uint64_t)MIN(span->time_ns + span->duration_ns, sum->until_ns));
    sum->hash += span->time_ns < sum->until_ns ? hash : 0;
}

/* Sums the spans that begin in the settled time, and are still open or came since. A span that closes just
 * moves from the first kind to the second. */
static uint64_t sum_unsettled_spans(const struct measure *measure)
{
    const struct settled *settled = &measure->settled;
    struct capture fresh = *measure->capture;
    struct span_sum sum = {settled->until_ns, 0};
    fresh.span_blocks = (block_array){0};
    array_each (block, &measure->capture->span_blocks)
        if (block->offset >= settled->file_bytes && block->first_ns < settled->until_ns)
            array_push(&fresh.span_blocks, *block);
    capture_visit_spans(&fresh, 0, settled->until_ns, sum_span, &sum);
    array_free(&fresh.span_blocks);
    return sum.hash;
}

static uint64_t fingerprint(const struct measure *measure)
{
    const struct settled *settled = &measure->settled;
    const struct selection *selection = measure->selection;
    uint64_t hash = measure->capture->damaged_blocks;
    mix(&hash, map_key(measure->capture->revision, measure->stats.covers));
    mix_names(&hash, measure);
    /* A thread may join an imported stream late, with earlier times. */
    array_each (track, &measure->capture->tracks)
        if (track->zone_blocks.count && track->zone_blocks.items->first_ns < settled->until_ns)
            mix(&hash, (uint64_t)(track - measure->capture->tracks.items));
    mix(&hash, measure->series ? 0 : sum_unsettled_spans(measure));
    for (uint32_t track = 1; track < settled->track_count; track++)
        mix(&hash,
            map_key(selection_has_track(selection, track), measure->options.joins_threads_by_name
                                                               ? measure->capture->tracks.items[track].is.name
                                                               : 0));
    for (size_t at = 0;
         at < selection->windows.count && selection->windows.items[at].start_ns < settled->until_ns; at++) {
        mix(&hash, (uint64_t)selection->windows.items[at].start_ns);
        mix(&hash, (uint64_t)MIN(selection->windows.items[at].end_ns, settled->until_ns));
    }
    size_t frames =
        measure->earliest_starts.count ? first_frame_ending_after(selection, settled->until_ns) : 0;
    for (size_t position = 0; position < frames; position++) {
        mix(&hash, selection->numbers.items[position]);
        mix(&hash, (uint64_t)selected_frame(selection, position)->start_ns);
        mix(&hash, (uint64_t)selected_frame(selection, position)->duration_ns);
    }
    return hash;
}

static const block_array *entry_blocks(const struct measure *measure)
{
    return &(measure->series->view ? capture_heap(measure->capture) : measure->series)->blocks;
}

static bool has_late_entries(const struct measure *measure)
{
    const block_array *blocks = entry_blocks(measure);
    for (size_t at = measure->settled.entry_blocks; at < blocks->count; at++)
        if (blocks->items[at].first_ns < measure->settled.until_ns)
            return true;
    return false;
}

/* A wait belongs to the zone that its middle fell in, which may be unknown until the watermark has passed it.
 * Returns the start of the earliest such wait. */
static int64_t first_unplaced_ns(const struct measure *measure)
{
    int64_t first_ns = INT64_MAX;
    if (!measure->series || !measure_needs_zones(measure) || measure->capture->is_complete)
        return first_ns;
    array_each (block, entry_blocks(measure))
        first_ns =
            block->last_ns >= measure->capture->watermark_ns ? MIN(first_ns, block->first_ns) : first_ns;
    return first_ns;
}

static void start_over(struct measure *measure)
{
    struct settled *settled = &measure->settled;
    tallies_clear(&measure->lasting);
    settled->until_ns = 0;
    settled->lag_ns = MIN(2 * settled->lag_ns + LAG_STEP_NS, MAX_LAG_NS);
    settled->used_sites.count = settled->used_locations.count = 0;
}

static int64_t settled_time(const struct measure *measure)
{
    const struct capture *capture = measure->capture;
    const interval_array *windows = &measure->selection->windows;
    enum heap_view view = measure->series ? measure->series->view : HEAP_NO_VIEW;
    if (measure->stats.covers == COVERS_TOTALS)
        return 0;
    if (capture->is_complete)
        return INT64_MAX;
    if (view == HEAP_PEAK || view == HEAP_LEAKS || !windows->count)
        return 0;
    /* Later frames will add windows after the last. */
    return MIN(capture->watermark_ns - 1 - measure->settled.lag_ns, array_last(windows)->end_ns);
}

void settle(struct measure *measure)
{
    struct settled *settled = &measure->settled;
    bool is_late = measure->series && has_late_entries(measure);
    /* Late entries just add to sums, but a frame's place in a distribution cannot be taken back. */
    bool can_add = measure->series && !measure->series->view && !measure->wants_frame_distributions &&
                   settled->entry_blocks;
    int64_t unplaced_ns = first_unplaced_ns(measure);
    measure->target = &measure->lasting;
    if (settled->until_ns && (fingerprint(measure) != settled->fingerprint || (is_late && !can_add) ||
                              unplaced_ns < settled->until_ns))
        start_over(measure);
    else if (is_late && settled->until_ns)
        jobs_run(measure, (struct job){{0, settled->until_ns}, .first_block = settled->entry_blocks});

    int64_t until_ns = MAX(MIN(settled_time(measure), unplaced_ns), settled->until_ns);
    jobs_run(measure, (struct job){.time = {settled->until_ns, until_ns}});
    settled->until_ns = until_ns;
    settled->track_count = measure->capture->tracks.count;
    settled->entry_blocks = measure->series ? entry_blocks(measure)->count : 0;
    settled->file_bytes = measure->capture->next_offset;
    settled->fingerprint = fingerprint(measure);
}
