#include "capture/filter/excerpt_source.h"
#include "capture/read/series_reader.h"

static void write_entry(struct excerpt_source *source, uint32_t series, struct entry *entry)
{
    if (!entry_ends_block(entry) && !excerpt_wants_track(source, entry->other_track))
        entry->other_track = 0;
    copier_translate_entry(&source->copier, entry);
    series_writer_copy_entry(&source->excerpt->series_writer, series, entry);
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
    uint32_t id = excerpt_series(source, series->is);
    bool thins_out = source->filter->sample_period_ns &&
                     !strcmp(capture_text(source->capture, series->is.name), "samples");
    array_each (block, &series->blocks) {
        if (block->last_ns < source->filter->start_ns || block->first_ns > source->filter->end_ns)
            continue;
        capture_load_entries(source->capture, block, entries);
        array_each (entry, entries) {
            int64_t end_ns = entry_end_ns(&series->is, entry);
            if (!excerpt_wants_time(source, entry->time_ns, end_ns) ||
                !excerpt_wants_track(source, entry->track) || (thins_out && !thin_out(source, entry)))
                continue;
            entry->time_ns = excerpt_time(source, entry->time_ns);
            if (series->is.weights_last)
                entry->weight = excerpt_time(source, end_ns) - entry->time_ns;
            write_entry(source, id, entry);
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
    uint32_t id = excerpt_series(source, series->is);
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
            write_entry(source, id, entry);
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
}
