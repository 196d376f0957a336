/* Definitions are copied when something that uses them has passed, so nothing else shows in an excerpt. */
#include "capture/excerpt_source.h"

struct excerpt *excerpt_new(struct writer *writer, int64_t step_ns, bool is_one_process)
{
    struct excerpt *excerpt = memory_zeroed(1, sizeof *excerpt);
    *excerpt = (struct excerpt){.writer = writer,
                                .series_writer.writer = writer,
                                .step_ns = step_ns,
                                .is_one_process = is_one_process};
    return excerpt;
}

void excerpt_flush(struct excerpt *excerpt)
{
    series_writer_flush(&excerpt->series_writer);
}

void excerpt_free(struct excerpt *excerpt)
{
    series_writer_free(&excerpt->series_writer);
    array_free(&excerpt->tracks);
    intern_free(&excerpt->identities);
    array_free(&excerpt->track_of_identity);
    map_free(&excerpt->series);
    free(excerpt);
}

struct excerpt_source *excerpt_source_new(struct excerpt *excerpt, struct capture *capture, int64_t shift_ns,
                                          bool yields_names)
{
    struct excerpt_source *source = memory_zeroed(1, sizeof *source);
    *source = (struct excerpt_source){.excerpt = excerpt,
                                      .capture = capture,
                                      .shift_ns = shift_ns,
                                      .earlier_stretch.end_ns = -1,
                                      .serial = ++excerpt->source_count,
                                      .yields_names = yields_names};
    return source;
}

void excerpt_source_free(struct excerpt_source *source)
{
    if (!source)
        return;
    array_each (track, &source->tracks)
        array_free(&track->kept);
    array_free(&source->tracks);
    map_free(&source->sites);
    array_free(&source->operations);
    array_free(&source->open);
    array_free(&source->open_spans);
    map_free(&source->refused_spans);
    map_free(&source->stacks);
    array_free(&source->locations);
    array_free(&source->heap_times);
    free(source);
}

void excerpt_copy_properties(struct excerpt_source *source)
{
    const struct capture *capture = source->capture;
    for (uint32_t key = 1; key < intern_count(&capture->texts); key++)
        if (map_get(&capture->properties, key))
            writer_property(source->excerpt->writer, capture_text(capture, key),
                            capture_text(capture, map_get(&capture->properties, key)));
}

bool excerpt_is_listed(const char *const *names, const char *name)
{
    while (names && *names && strcmp(*names, name) != 0)
        names++;
    return !names || *names;
}

bool excerpt_wants_series(const struct excerpt_source *source, const char *name)
{
    return excerpt_is_listed(source->filter->series, name);
}

bool excerpt_wants_category(const struct excerpt_source *source, uint32_t site)
{
    return excerpt_is_listed(source->filter->categories,
                             capture_text(source->capture, capture_site(source->capture, site).category));
}

bool excerpt_wants_track(const struct excerpt_source *source, uint32_t track)
{
    return !track || !source->filter->chosen || source->filter->chosen[track];
}

uint32_t excerpt_text(struct excerpt_source *source, uint32_t text)
{
    return writer_text(source->excerpt->writer, capture_text(source->capture, text));
}

uint32_t excerpt_site(struct excerpt_source *source, uint32_t id)
{
    if (!map_get(&source->sites, id)) {
        struct site site = capture_site(source->capture, id);
        site.name = excerpt_text(source, site.name);
        site.file = excerpt_text(source, site.file);
        site.category = excerpt_text(source, site.category);
        map_put(&source->sites, id, writer_site(source->excerpt->writer, site));
    }
    return map_get(&source->sites, id);
}

/* Two tracks of one source stay two, whatever they are called. Source 0 is the caller itself. */
static uint32_t take_track(struct excerpt *excerpt, struct track track, uint32_t source)
{
    const int64_t identity[] = {track.kind, track.pid, track.tid, track.tid == NO_NUMBER ? track.name : 0};
    uint32_t number = intern_bytes(&excerpt->identities, identity, sizeof identity);
    array_extend(&excerpt->track_of_identity, (size_t)number + 1);
    uint32_t *id = &excerpt->track_of_identity.items[number];
    const struct excerpt_track *known = *id ? &excerpt->tracks.items[*id] : NULL;
    if (!known || known->end_ns < track.start_ns ||
        (source && (known->last_taker == source || track.kind == TRACK_FIBER))) {
        track.process = excerpt->is_one_process ? 0 : track.process;
        *id = writer_add_track(excerpt->writer, track);
        array_extend(&excerpt->tracks, (size_t)*id + 1);
        excerpt->tracks.items[*id] = (struct excerpt_track){.is_name_weak = true, .end_ns = INT64_MAX};
    }
    excerpt->tracks.items[*id].last_taker = source;
    return *id;
}

uint32_t excerpt_own_track(struct excerpt *excerpt, enum track_kind kind, const char *name, int64_t time_ns)
{
    return take_track(excerpt,
                      (struct track){.kind = kind,
                                     .pid = NO_NUMBER,
                                     .tid = NO_NUMBER,
                                     .name = writer_text(excerpt->writer, name),
                                     .start_ns = time_ns},
                      0);
}

uint32_t excerpt_track(struct excerpt_source *source, uint32_t id)
{
    struct source_track *known = &source->tracks.items[id];
    if (id && !known->id) {
        const struct track *is = &source->capture->tracks.items[id].is;
        struct track track = {is->kind,
                              is->process,
                              is->pid,
                              is->tid,
                              excerpt_text(source, is->name),
                              .start_ns = source->filter ? excerpt_time(source, is->start_ns)
                                                         : is->start_ns + source->shift_ns};
        track.process_name = excerpt_text(source, is->process_name);
        known->id = take_track(source->excerpt, track, source->serial);
    }
    return known->id;
}

static void update_track(struct excerpt_source *source, uint32_t id, const struct track *is)
{
    struct writer *writer = source->excerpt->writer;
    struct excerpt_track *track = &source->excerpt->tracks.items[id];
    if (track->end_ns != INT64_MAX && !track->is_name_weak)
        return;
    if (track->is_name_weak || !source->yields_names) {
        writer_rename_track(writer, id, excerpt_text(source, is->name));
        track->is_name_weak = source->yields_names;
    }
    if (is->has_ended && is->end_ns < source->filter->end_ns) {
        track->end_ns = MIN(track->end_ns, excerpt_time(source, is->end_ns));
        writer_end_track(writer, id, track->end_ns);
    }
}

void excerpt_copy(struct excerpt_source *source, const struct excerpt_filter *filter)
{
    const struct capture *capture = source->capture;
    source->filter = filter;
    array_extend(&source->tracks, capture->tracks.count);
    excerpt_copy_zones(source);
    excerpt_copy_events(source);
    excerpt_copy_series(source);
    for (uint32_t track = 1; track < source->tracks.count; track++)
        if (source->tracks.items[track].id)
            update_track(source, source->tracks.items[track].id, &capture->tracks.items[track].is);
    source->copied_until_ns = capture->watermark_ns;
    source->earlier_stretch = (struct stretch){filter->start_ns, filter->end_ns - filter->is_half_open};
    source->filter = NULL;
}

void excerpt_cut(struct excerpt_source *source, int64_t time_ns)
{
    array_each (track, &source->tracks) {
        if (track->id && track->kept.count)
            writer_cut_zones(source->excerpt->writer, track->id, 0, time_ns + source->shift_ns);
        track->is_entered = false;
        track->kept.count = 0;
    }
    excerpt_cut_spans(source, time_ns + source->shift_ns);
}
