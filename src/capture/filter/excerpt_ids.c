/* An excerpt's definitions get new ids, so that those of several sources can stand side by side. */
#include "capture/filter/excerpt_source.h"
#include "capture/read/series_reader.h"

static uint32_t copy_text(void *owner, uint32_t text)
{
    struct excerpt_source *source = owner;
    return writer_text(source->excerpt->writer, capture_text(source->capture, text));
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
    return copier_use(&source->copier, OF_TRACK, id);
}

static uint32_t add_track(struct excerpt_source *source, uint32_t id)
{
    struct track track = copier_translate_track(&source->copier, id);
    track.start_ns =
        source->filter ? excerpt_time(source, track.start_ns) : track.start_ns + source->shift_ns;
    track.end_ns = 0;
    track.has_ended = false;
    return take_track(source->excerpt, track, source->serial);
}

static void update_location(struct excerpt_source *source, uint32_t id)
{
    const struct capture *capture = source->capture;
    if (id >= capture->locations.count || !capture->locations.items[id].count)
        return;
    size_t end = capture->locations.items[id].first_function + capture->locations.items[id].count;
    array_extend(&source->named_until, (size_t)id + 1);
    if (source->named_until.items[id] != end)
        copier_name_location(&source->copier, id);
    source->named_until.items[id] = end;
}

/* Parents get their ids first. A stack may be too deep to recurse on. */
static void add_stack(struct excerpt_source *source, uint32_t id)
{
    struct copier *copier = &source->copier;
    u32_array missing = {0};
    for (; !copier_has(copier, OF_STACK, id); id = capture_stack(source->capture, id).parent)
        array_push(&missing, id);
    for (uint32_t copy = copier_use(copier, OF_STACK, id); missing.count;) {
        id = missing.items[--missing.count];
        uint32_t location = copier_use(copier, OF_LOCATION, capture_stack(source->capture, id).location);
        copy = series_writer_add_stack(copier->to, (struct stack){copy, location});
        copier_set_id(copier, OF_STACK, id, copy);
    }
    array_free(&missing);
}

static void define_with_new_id(void *owner, enum definition kind, uint32_t id)
{
    struct excerpt_source *source = owner;
    struct copier *copier = &source->copier;
    if (kind == OF_STRING) {
        copier_set_id(copier, kind, id, copy_text(source, capture_text_of_string(source->capture, id)));
    } else if (kind == OF_SITE) {
        struct site site = copier_translate_site(copier, id);
        struct code_facts facts = copier_translate_facts(copier, id);
        copier_set_id(copier, kind, id, writer_site_with_facts(source->excerpt->writer, site, &facts));
    } else if (kind == OF_TRACK) {
        copier_set_id(copier, kind, id, add_track(source, id));
    } else if (kind == OF_LOCATION) {
        copier_set_id(copier, kind, id, ++source->excerpt->location_count);
        update_location(source, id);
    } else {
        add_stack(source, id);
    }
}

void excerpt_start_copier(struct excerpt_source *source)
{
    source->copier = (struct copier){source->capture, &source->excerpt->series_writer, define_with_new_id,
                                     copy_text, .owner = source};
    copier_start(&source->copier);
}

uint32_t excerpt_series(struct excerpt_source *source, struct series series)
{
    struct excerpt *excerpt = source->excerpt;
    series = copier_translate_series(&source->copier, series);
    uint64_t key = map_key(series.name, series.unit << 7 | series.decimals << 3 | series.is_timeless << 2 |
                                            series.weights_last << 1 | series.is_heap);
    if (!map_get(&excerpt->series, key))
        map_put(&excerpt->series, key, series_writer_add_series(&excerpt->series_writer, series));
    return map_get(&excerpt->series, key);
}

static void update_track(struct excerpt_source *source, uint32_t id, const struct track *is)
{
    struct writer *writer = source->excerpt->writer;
    struct excerpt_track *track = &source->excerpt->tracks.items[id];
    if (track->end_ns != INT64_MAX && !track->is_name_weak)
        return;
    if (track->is_name_weak || !source->yields_names) {
        writer_rename_track(writer, id, copy_text(source, is->name));
        track->is_name_weak = source->yields_names;
    }
    if (is->has_ended && is->end_ns < source->filter->end_ns) {
        track->end_ns = MIN(track->end_ns, excerpt_time(source, is->end_ns));
        writer_end_track(writer, id, track->end_ns);
    }
}

void excerpt_update_definitions(struct excerpt_source *source)
{
    const struct capture *capture = source->capture;
    const struct copier *copier = &source->copier;
    if (source->seen_functions != capture->located_functions.count)
        for (uint32_t id = 1; id < copier->ids[OF_LOCATION].count; id++)
            if (copier_has(copier, OF_LOCATION, id))
                update_location(source, id);
    source->seen_functions = capture->located_functions.count;
    for (uint32_t id = 1; id < copier->ids[OF_TRACK].count; id++)
        if (copier_has(copier, OF_TRACK, id))
            update_track(source, excerpt_track(source, id), &capture->tracks.items[id].is);
}

void excerpt_await_names(struct excerpt_source *source)
{
    source->awaited_locations = source->copier.ids[OF_LOCATION].count;
}

/* Names come in any order: a wait's object has its own at once. */
bool excerpt_awaits_names(const struct excerpt_source *source)
{
    const struct capture *capture = source->capture;
    for (uint32_t id = 1; id < source->awaited_locations; id++)
        if (copier_has(&source->copier, OF_LOCATION, id) &&
            (id >= capture->locations.count || !capture->locations.items[id].count))
            return true;
    return false;
}
