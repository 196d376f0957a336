/* Writes a builder's records in the order of their times, and nests its zones on the way. */
#include "base/error.h"
#include "import/core/builder_state.h"

#include <inttypes.h>
#include <math.h>

enum {
    RECORDS_BETWEEN_NEWS = 1 << 16
};

static uint32_t name_of(struct builder *builder, const struct track *track)
{
    char name[32] = "all threads";
    if (track->tid != NO_NUMBER)
        snprintf(name, sizeof name, "thread %" PRId64, track->tid);
    else if (track->pid != NO_NUMBER)
        snprintf(name, sizeof name, "process %" PRId64, track->pid);
    return track->name ? track->name : writer_text(builder->writer, name);
}

static void write_tracks(struct builder *builder, uint32_t first)
{
    for (uint32_t id = first; id < builder->tracks.count; id++) {
        struct track track = builder->tracks.items[id].is;
        track.name = name_of(builder, &track);
        if (id > builder->written_tracks)
            builder->written_tracks = writer_add_track(builder->writer, track);
        else
            writer_rename_track(builder->writer, id, track.name);
    }
}

static void write_series(struct builder *builder, struct built_series *series)
{
    while (series->is.decimals && (series->total + 1) * powl(10, series->is.decimals) >= TIME_LIMIT_NS)
        series->is.decimals--;
    if (!series->id)
        series->id = series_writer_add_series(&builder->series_writer, series->is);
}

static void write_operation(struct builder *builder, uint32_t track, uint32_t operation, int64_t time_ns)
{
    writer_zones(builder->writer, track, &operation, &time_ns, 1);
}

static void open_zone(struct builder *builder, const struct record *record, int64_t start_ns, int64_t end_ns,
                      uint64_t order)
{
    struct built_track *track = &builder->tracks.items[record->track];
    if (track->open.count == DEPTH_LIMIT)
        input_fail(builder->input, "zones nest deeper than the limit of %s, %s after the start",
                   spell_count(DEPTH_LIMIT).text, spell_duration(start_ns).text);
    bool is_hidden = builder_hides(builder, record->subject);
    array_push(&track->open, (struct nested_zone){start_ns, end_ns, order, record->is_unfinished, is_hidden});
    if (!is_hidden)
        write_operation(builder, record->track, record->subject, start_ns);
}

static void close_zone(struct builder *builder, uint32_t track)
{
    struct built_track *built = &builder->tracks.items[track];
    const struct nested_zone *zone = &built->open.items[--built->open.count];
    if (!zone->is_hidden)
        write_operation(builder, track, zone->is_unfinished ? ZONE_CUT : ZONE_END, zone->end_ns);
}

static void write_edge(struct builder *builder, const struct record *record, int64_t time_ns)
{
    struct built_track *track = &builder->tracks.items[record->track];
    track->has_edges = true;
    track->last_edge_ns = time_ns;
    if (record->kind == RECORD_BEGIN) {
        open_zone(builder, record, time_ns, INT64_MAX, 0);
    } else if (track->open.count) {
        array_last(&track->open)->end_ns = time_ns;
        array_last(&track->open)->is_unfinished = record->is_unfinished;
        close_zone(builder, record->track);
    } else {
        writer_event(builder->writer, &(struct event){EVENT_STRAY_ENDS, record->track, time_ns, .value = 1});
    }
}

/* A zone without a duration may lie at the very end of its parent. */
static bool has_ended_for(const struct nested_zone *open, const struct record *record, struct interval zone)
{
    if (open->end_ns != zone.start_ns)
        return open->end_ns < zone.start_ns;
    if (record->kind == RECORD_PLACED_ZONE)
        return open->order != record->parent_order;
    return zone.end_ns > zone.start_ns || open->start_ns == open->end_ns;
}

static uint32_t overlap_track(struct builder *builder, uint32_t id)
{
    if (!builder->tracks.items[id].overlap_track) {
        struct track track = builder->tracks.items[id].is;
        char *name =
            string_format("%s (overlapping)", writer_string_text(builder->writer, name_of(builder, &track)));
        track.kind = TRACK_SPANS;
        track.name = writer_text(builder->writer, name);
        uint32_t added = builder_add_track(builder, track);
        builder->tracks.items[id].overlap_track = added;
        write_tracks(builder, added);
        free(name);
    }
    return builder->tracks.items[id].overlap_track;
}

/* Returns the track for spans that the zone belongs on, or 0 if it nests where it is. */
static uint32_t make_room(struct builder *builder, const struct record *record, struct interval zone)
{
    struct built_track *track = &builder->tracks.items[record->track];
    if (track->is.kind == TRACK_SPANS || track->is.kind == TRACK_ASYNC)
        return record->track;
    while (track->open.count && has_ended_for(array_last(&track->open), record, zone))
        close_zone(builder, record->track);
    const struct nested_zone *parent = track->open.count ? array_last(&track->open) : NULL;
    bool follows_moved_parent = zone.start_ns < track->overlapping.end_ns &&
                                zone.end_ns <= track->overlapping.end_ns &&
                                (!parent || parent->start_ns <= track->overlapping.start_ns);
    if (!follows_moved_parent && (!parent || zone.end_ns <= parent->end_ns))
        return 0;
    if (!follows_moved_parent) {
        builder->overlaps++;
        track->overlapping = zone;
    }
    return overlap_track(builder, record->track);
}

static void write_zone(struct builder *builder, const struct record *record, struct interval zone,
                       uint64_t order, struct chars note)
{
    uint32_t span_track = make_room(builder, record, zone);
    if (span_track)
        writer_event(builder->writer,
                     &(struct event){record->is_unfinished ? EVENT_UNFINISHED_SPAN : EVENT_SPAN, span_track,
                                     zone.start_ns, zone.end_ns - zone.start_ns, .subject = record->subject});
    else
        open_zone(builder, record, zone.start_ns, zone.end_ns, order);
    if (note.length)
        writer_event(builder->writer,
                     &(struct event){EVENT_ZONE_TEXT, span_track ? span_track : record->track, zone.start_ns,
                                     .subject = record->subject, (uint32_t)note.length, .text = note.at});
}

static void write_entry(struct builder *builder, const struct record *record, int64_t time_ns)
{
    struct built_series *series = &builder->series.items[record->subject - 1];
    struct entry entry = record->entry.is;
    entry.time_ns = time_ns;
    if (series->is.decimals || record->entry.fraction) {
        double scale = pow(10, series->is.decimals);
        entry.weight = entry.weight * (int64_t)scale + llround(record->entry.fraction * scale);
    }
    if (!series->is.is_heap) {
        series_writer_add_entry(&builder->series_writer, series->id, &entry);
    } else if (entry_ends_block(&entry)) {
        entry.born_ns -= builder->origin_ns;
        series_writer_free_block(&builder->series_writer, series->id, &entry, HEAP_NO_SERIAL);
    } else {
        series_writer_allocate(&builder->series_writer, series->id, &entry);
    }
}

static bool write_record(void *context, const struct sort_key *key, const void *fields, struct chars text)
{
    struct builder *builder = context;
    const struct record *record = fields;
    int64_t time_ns = key->time_ns > builder->origin_ns ? key->time_ns - builder->origin_ns : 0;
    if (record->kind == RECORD_BEGIN || record->kind == RECORD_END)
        write_edge(builder, record, time_ns);
    else if (record->kind == RECORD_ENTRY)
        write_entry(builder, record, time_ns);
    else if (record->kind == RECORD_EVENT)
        writer_event(builder->writer,
                     &(struct event){record->event.kind, record->track, time_ns, record->event.duration_ns,
                                     record->subject, (uint32_t)text.length, record->event.value, text.at});
    else
        write_zone(builder, record,
                   (struct interval){time_ns, time_ns + (record->kind == RECORD_ZONE ? key->duration_ns : 0)},
                   key->order, text);
    if (++builder->written_records % RECORDS_BETWEEN_NEWS == 0)
        builder_tell_progress(builder);
    return !builder->input->error;
}

void builder_tell_progress(const struct builder *builder)
{
    const struct judder_open_options *options = builder->options;
    if (options->on_progress)
        options->on_progress(options->context,
                             &(struct judder_open_progress){
                                 sizeof(struct judder_open_progress), builder->input->source.stored_bytes,
                                 builder->input->file_bytes, builder->order, builder->written_records});
}

static void pass_on(struct builder *builder, int rc)
{
    if (rc < 0)
        input_fail(builder->input, "%s", error_message());
}

static void write_records(struct builder *builder)
{
    write_tracks(builder, 1);
    if (builder->chosen_series)
        write_series(builder, &builder->series.items[builder->chosen_series - 1]);
    array_each (series, &builder->series)
        write_series(builder, series);
    pass_on(builder, sorter_drain(&builder->sorter, write_record, builder));
    series_writer_flush(&builder->series_writer);
}

void builder_publish(struct builder *builder)
{
    if (builder->input->error || !builder->sorter.count)
        return;
    builder->is_published = true;
    write_records(builder);
    int64_t watermark_ns = MAX(builder->last_ns, 0);
    array_each (track, &builder->tracks)
        watermark_ns = track->has_edges ? MIN(watermark_ns, track->last_edge_ns) : watermark_ns;
    pass_on(builder, writer_flush(builder->writer, watermark_ns));
}

void builder_finish(struct builder *builder, bool is_cut)
{
    if (builder->input->error)
        return;
    builder->input->style = PLACE_NONE;
    if (builder->first_ns > builder->last_ns)
        builder_cover(builder, 0);
    builder->origin_ns = builder->is_published ? 0 : builder->first_ns;
    int64_t end_ns = builder->last_ns - builder->origin_ns;
    write_records(builder);
    for (uint32_t track = 1; track < builder->tracks.count; track++) {
        array_each (zone, &builder->tracks.items[track].open)
            zone->end_ns = MIN(zone->end_ns, end_ns);
        while (builder->tracks.items[track].open.count)
            close_zone(builder, track);
    }
    if (builder->overlaps)
        builder_warn(builder, "%s zone%s only partly inside another, and moved to a track of %s own",
                     spell_count(builder->overlaps).text, builder->overlaps == 1 ? " is" : "s are",
                     builder->overlaps == 1 ? "its" : "their");
    if (is_cut)
        writer_property(builder->writer, PROPERTY_CUT, "yes");
    if (!builder->input->error)
        pass_on(builder, writer_finish(builder->writer, end_ns));
}
