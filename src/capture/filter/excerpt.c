#include "capture/filter/excerpt_source.h"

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
    excerpt_start_copier(source);
    return source;
}

void excerpt_source_free(struct excerpt_source *source)
{
    if (!source)
        return;
    array_each (track, &source->tracks)
        array_free(&track->kept);
    array_free(&source->tracks);
    copier_free(&source->copier);
    array_free(&source->operations);
    array_free(&source->open);
    array_free(&source->open_spans);
    map_free(&source->refused_spans);
    array_free(&source->named_until);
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

void excerpt_copy(struct excerpt_source *source, const struct excerpt_filter *filter)
{
    const struct capture *capture = source->capture;
    source->filter = filter;
    array_extend(&source->tracks, capture->tracks.count);
    excerpt_copy_zones(source);
    excerpt_copy_events(source);
    excerpt_copy_series(source);
    excerpt_update_definitions(source);
    source->copied_until_ns = capture->watermark_ns;
    source->earlier_stretch = (struct stretch){filter->start_ns, filter->end_ns - filter->is_half_open};
    source->filter = NULL;
}

void excerpt_cut(struct excerpt_source *source, int64_t time_ns)
{
    array_each (track, &source->tracks) {
        uint32_t id = (uint32_t)(track - source->tracks.items);
        if (track->kept.count && copier_has(&source->copier, OF_TRACK, id))
            writer_cut_zones(source->excerpt->writer, excerpt_track(source, id), 0,
                             time_ns + source->shift_ns);
        track->is_entered = false;
        track->kept.count = 0;
    }
    excerpt_cut_spans(source, time_ns + source->shift_ns);
}
