#include "capture/excerpt_source.h"
#include "capture/series_reader.h"

static void name_location(struct excerpt_source *source, uint32_t id)
{
    struct source_location *location = &source->locations.items[id];
    const struct located_function *originals;
    size_t count = capture_location(source->capture, id, &originals);
    if (!count || location->functions_end == source->capture->locations.items[id].first_function + count)
        return;
    location->functions_end = source->capture->locations.items[id].first_function + count;
    struct located_function *functions = memory_zeroed(count, sizeof *functions);
    for (size_t i = 0; i < count; i++) {
        functions[i] = originals[i];
        functions[i].site = excerpt_site(source, originals[i].site);
    }
    series_writer_name_location(&source->excerpt->series_writer, location->id, functions, count);
    free(functions);
}

static uint32_t copy_location(struct excerpt_source *source, uint32_t id)
{
    array_extend(&source->locations, (size_t)id + 1);
    if (id && !source->locations.items[id].id) {
        source->locations.items[id].id = ++source->excerpt->location_count;
        name_location(source, id);
    }
    return source->locations.items[id].id;
}

static uint32_t copy_stack(struct excerpt_source *source, uint32_t id)
{
    u32_array missing = {0};
    uint32_t copy = 0;
    for (; id && !(copy = map_get(&source->stacks, id)); id = capture_stack(source->capture, id).parent)
        array_push(&missing, id);
    while (missing.count) {
        id = missing.items[--missing.count];
        uint32_t location = copy_location(source, capture_stack(source->capture, id).location);
        copy = series_writer_add_stack(&source->excerpt->series_writer, (struct stack){copy, location});
        map_put(&source->stacks, id, copy);
    }
    array_free(&missing);
    return copy;
}

static uint32_t copy_series(struct excerpt_source *source, struct series series)
{
    struct excerpt *excerpt = source->excerpt;
    series.name = excerpt_text(source, series.name);
    series.unit = excerpt_text(source, series.unit);
    uint64_t key = map_key(series.name, series.unit << 7 | series.decimals << 3 | series.is_timeless << 2 |
                                            series.weights_last << 1 | series.is_heap);
    if (!map_get(&excerpt->series, key))
        map_put(&excerpt->series, key, series_writer_add_series(&excerpt->series_writer, series));
    return map_get(&excerpt->series, key);
}

static void translate(struct excerpt_source *source, struct entry *entry)
{
    entry->track = excerpt_track(source, entry->track);
    entry->other_track = entry_ends_block(entry) || excerpt_wants_track(source, entry->other_track)
                             ? excerpt_track(source, entry->other_track)
                             : 0;
    entry->stack = copy_stack(source, entry->stack);
    entry->other_stack = copy_stack(source, entry->other_stack);
    entry->label = copy_location(source, entry->label);
}

/* Returns whether the sample is one that stays. */
static bool thin_out(struct excerpt_source *source, struct entry *sample)
{
    int64_t period_ns = source->filter->sample_period_ns;
    int64_t *unsampled_ns = &source->tracks.items[sample->track].unsampled_ns;
    *unsampled_ns += sample->weight;
    sample->weight = *unsampled_ns / period_ns * period_ns;
    *unsampled_ns -= sample->weight;
    return sample->weight;
}

static void copy_entries(struct excerpt_source *source, const struct capture_series *series,
                         entry_array *entries)
{
    uint32_t id = copy_series(source, series->is);
    bool lasts = series->is.weights_last;
    bool thins_out = source->filter->sample_period_ns &&
                     !strcmp(capture_text(source->capture, series->is.name), "samples");
    array_each (block, &series->blocks) {
        if (block->last_ns < source->filter->start_ns || block->first_ns > source->filter->end_ns)
            continue;
        capture_load_entries(source->capture, block, entries);
        array_each (entry, entries) {
            int64_t end_ns = entry->time_ns + (lasts ? entry->weight : 0);
            if (!excerpt_wants_time(source, entry->time_ns, end_ns) ||
                !excerpt_wants_track(source, entry->track) || (thins_out && !thin_out(source, entry)))
                continue;
            entry->time_ns = excerpt_time(source, entry->time_ns);
            if (lasts)
                entry->weight = excerpt_time(source, end_ns) - entry->time_ns;
            translate(source, entry);
            series_writer_add_entry(&source->excerpt->series_writer, id, entry);
        }
    }
}

/* A free passes if its allocation did, which may have been under any earlier filter. */
static void note_heap_time(struct excerpt_source *source, bool is_wanted)
{
    const struct excerpt_filter *filter = source->filter;
    struct stretch *last = source->heap_times.count ? array_last(&source->heap_times) : NULL;
    bool goes_on = last && source->earlier_stretch.start_ns == filter->start_ns && source->was_heap_wanted;
    if (last && last->end_ns > source->copied_until_ns && source->was_heap_wanted)
        last->end_ns = goes_on && is_wanted ? filter->end_ns : source->copied_until_ns;
    /* A source that has moved on since the copy before holds nothing earlier. */
    int64_t first_ns = source->capture->watermark_ns > source->copied_until_ns ? source->copied_until_ns : 0;
    if (is_wanted && !goes_on)
        array_push(&source->heap_times,
                   (struct stretch){MAX(filter->start_ns, first_ns), filter->end_ns - filter->is_half_open});
    source->was_heap_wanted = is_wanted;
}

static bool is_heap_time(const struct excerpt_source *source, int64_t time_ns)
{
    for (size_t i = source->heap_times.count; i--;)
        if (source->heap_times.items[i].start_ns <= time_ns)
            return time_ns <= source->heap_times.items[i].end_ns;
    return false;
}

static void copy_heap(struct excerpt_source *source, const struct capture_series *series,
                      entry_array *entries)
{
    const struct excerpt_filter *filter = source->filter;
    struct series_writer *writer = &source->excerpt->series_writer;
    uint32_t id = copy_series(source, series->is);
    int64_t start_ns = filter->follows_frees ? 0 : source->earlier_stretch.end_ns + 1;
    int64_t end_ns = filter->follows_frees ? INT64_MAX : filter->end_ns - filter->is_half_open;
    array_each (block, &series->blocks) {
        if (block->last_ns < MAX(start_ns, source->heap_times.items[0].start_ns) || block->first_ns > end_ns)
            continue;
        capture_load_entries(source->capture, block, entries);
        array_each (entry, entries) {
            if (entry->time_ns < start_ns || entry->time_ns > end_ns ||
                !is_heap_time(source, entry->born_ns) || !excerpt_wants_track(source, entry->track))
                continue;
            entry->time_ns += source->shift_ns;
            entry->born_ns += source->shift_ns;
            translate(source, entry);
            if (entry_ends_block(entry))
                series_writer_free_block(writer, id, entry, HEAP_NO_SERIAL);
            else
                series_writer_allocate(writer, id, entry);
        }
    }
}

void excerpt_copy_series(struct excerpt_source *source)
{
    const struct capture *capture = source->capture;
    const struct capture_series *heap = capture_heap(capture);
    note_heap_time(source,
                   excerpt_wants_series(source, heap ? capture_text(capture, heap->is.name) : "allocs"));
    entry_array entries = {0};
    array_each (series, &capture->series) {
        if (series->is.is_heap && source->heap_times.count)
            copy_heap(source, series, &entries);
        else if (!series->is.is_heap && excerpt_wants_series(source, capture_text(capture, series->is.name)))
            copy_entries(source, series, &entries);
    }
    array_free(&entries);
    /* Names come late, and may be bettered. */
    if (source->seen_functions != capture->located_functions.count)
        for (uint32_t id = 1; id < source->locations.count; id++)
            if (source->locations.items[id].id)
                name_location(source, id);
    source->seen_functions = capture->located_functions.count;
}

void excerpt_await_names(struct excerpt_source *source)
{
    source->awaited_locations = source->locations.count;
}

bool excerpt_awaits_names(const struct excerpt_source *source)
{
    return source->awaited_locations > MAX(source->capture->locations.count, 1);
}
