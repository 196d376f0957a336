#include "import/core/builder_state.h"

#include <stdarg.h>

void builder_start(struct builder *builder, int fd, const struct judder_open_options *options)
{
    *builder = (struct builder){.options = options,
                                .writer = writer_append(fd, "a temporary file"),
                                .first_ns = INT64_MAX,
                                .last_ns = INT64_MIN};
    builder->series_writer.writer = builder->writer;
    array_extend(&builder->tracks, 1);
    trie_start(&builder->stack_depths);
}

void builder_free(struct builder *builder)
{
    series_writer_free(&builder->series_writer);
    writer_free(builder->writer);
    sorter_free(&builder->sorter);
    array_each (track, &builder->tracks)
        array_free(&track->open);
    array_free(&builder->tracks);
    intern_free(&builder->threads);
    intern_free(&builder->processes);
    array_free(&builder->track_of_thread);
    array_free(&builder->latest_sites);
    array_free(&builder->is_hidden);
    intern_free(&builder->locations);
    array_free(&builder->scratch);
    trie_free(&builder->stack_depths);
    array_free(&builder->series);
    map_free(&builder->series_of_name);
}

void builder_property(struct builder *builder, const char *key, struct chars value)
{
    char *text = string_format("%.*s", (int)MIN(value.length, TEXT_LIMIT), value.at ? value.at : "");
    writer_property(builder->writer, key, text);
    free(text);
}

void builder_warn(struct builder *builder, const char *format, ...)
{
    if (!builder->options->on_warning || builder->input->error)
        return;
    char cause[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    char *message = string_format("%s: %s", builder->input->name, cause);
    builder->options->on_warning(builder->options->context, message);
    free(message);
}

bool builder_is_below(struct builder *builder, uint64_t count, uint64_t limit, const char *things)
{
    if (count >= limit)
        input_fail(builder->input, "there are more %s than the limit of %s", things, spell_count(limit).text);
    return count < limit;
}

uint32_t builder_string(struct builder *builder, struct chars text)
{
    if (!text.length)
        return 0;
    if (text.length > TEXT_LIMIT)
        input_fail(builder->input, "the name '%.*s...' is longer than the limit of %s bytes", QUOTED(text),
                   spell_count(TEXT_LIMIT).text);
    uint32_t id = writer_string(builder->writer, text.at, MIN(text.length, TEXT_LIMIT));
    builder_is_below(builder, id, ID_LIMIT, "names");
    return id;
}

const char *builder_string_text(const struct builder *builder, uint32_t string)
{
    return writer_string_text(builder->writer, string);
}

uint32_t builder_site(struct builder *builder, struct site site)
{
    /* Most names have one site, and this is asked for each zone. */
    array_extend(&builder->latest_sites, site.name + 1);
    struct latest_site *latest = &builder->latest_sites.items[site.name];
    if (latest->id && !memcmp(&latest->is, &site, sizeof site))
        return latest->id;
    uint32_t id = writer_site(builder->writer, site);
    *latest = (struct latest_site){site, id};
    builder_is_below(builder, id, ID_LIMIT, "zones and functions");
    return id;
}

void builder_hide(struct builder *builder, uint32_t site)
{
    array_extend(&builder->is_hidden, site + 1);
    builder->is_hidden.items[site] = !(builder->options->flags & JUDDER_OPEN_SHOW_HIDDEN);
}

uint32_t builder_add_track(struct builder *builder, struct track track)
{
    if (!builder_is_below(builder, builder->tracks.count, TRACK_LIMIT, "threads and tracks"))
        return 1;
    track.start_ns = track.end_ns = 0;
    track.has_ended = false;
    array_push(&builder->tracks, (struct built_track){.is = track});
    return (uint32_t)builder->tracks.count - 1;
}

uint32_t builder_thread(struct builder *builder, int64_t pid, int64_t tid)
{
    uint32_t number = intern_bytes(&builder->threads, (int64_t[]){pid, tid}, 2 * sizeof pid);
    array_extend(&builder->track_of_thread, number + 1);
    if (!builder->track_of_thread.items[number])
        builder->track_of_thread.items[number] = builder_add_track(
            builder, (struct track){TRACK_THREAD, intern_bytes(&builder->processes, &pid, sizeof pid),
                                    .pid = pid, .tid = tid});
    return builder->track_of_thread.items[number];
}

struct track *builder_track(struct builder *builder, uint32_t track)
{
    return &builder->tracks.items[track].is;
}

uint32_t builder_track_count(const struct builder *builder)
{
    return (uint32_t)builder->tracks.count - 1;
}

void builder_cover(struct builder *builder, int64_t time_ns)
{
    builder->first_ns = MIN(builder->first_ns, time_ns);
    builder->last_ns = MAX(builder->last_ns, time_ns);
    if ((uint64_t)builder->last_ns - (uint64_t)builder->first_ns >= TIME_LIMIT_NS)
        input_fail(builder->input, "times lie further apart than the limit of 73 years");
}

int64_t builder_last_ns(const struct builder *builder)
{
    return builder->last_ns;
}

void builder_cover_span(struct builder *builder, int64_t start_ns, int64_t duration_ns)
{
    int64_t end_ns;
    if (duration_ns < 0 || __builtin_add_overflow(start_ns, duration_ns, &end_ns)) {
        input_fail(builder->input, "a duration is negative or out of range");
        return;
    }
    builder_cover(builder, start_ns);
    builder_cover(builder, end_ns);
}

void builder_keep(struct builder *builder, struct sort_key key, const struct record *record,
                  size_t extra_bytes, struct chars text)
{
    builder->order++;
    key.order = key.order ? key.order : builder->order;
    text.length = MIN(text.length, TEXT_LIMIT);
    if (!builder->input->error)
        sorter_add(&builder->sorter, key, record, offsetof(struct record, parent_order) + extra_bytes, text);
}

static void add_edge(struct builder *builder, int64_t time_ns, const struct record *record)
{
    builder_cover(builder, time_ns);
    builder_keep(builder, (struct sort_key){.time_ns = time_ns}, record, 0, (struct chars){0});
}

void builder_begin(struct builder *builder, uint32_t track, uint32_t site, int64_t time_ns)
{
    add_edge(builder, time_ns,
             &(struct record){RECORD_BEGIN, .is_unfinished = true, .track = track, .subject = site});
}

void builder_end(struct builder *builder, uint32_t track, int64_t time_ns, bool is_finished)
{
    add_edge(builder, time_ns, &(struct record){RECORD_END, !is_finished, .track = track});
}

void builder_zone(struct builder *builder, const struct imported_zone *zone)
{
    builder_cover_span(builder, zone->start_ns, zone->duration_ns);
    if (builder_hides(builder, zone->site))
        return;
    struct record record = {RECORD_ZONE, zone->is_unfinished, zone->track, zone->site,
                            .parent_order = zone->parent_order};
    struct sort_key key = {zone->start_ns, zone->duration_ns, zone->order};
    if (!zone->duration_ns && zone->knows_parent) {
        record.kind = RECORD_PLACED_ZONE;
        key.duration_ns = zone->parent_duration_ns ? zone->parent_duration_ns : INT64_MAX;
    }
    builder_keep(builder, key, &record, record.kind == RECORD_ZONE ? 0 : sizeof record.parent_order,
                 zone->note);
}

void builder_event(struct builder *builder, const struct event *event)
{
    builder_cover_span(builder, event->time_ns, event->duration_ns);
    struct record record = {RECORD_EVENT, .track = event->track, .subject = event->subject,
                            .event = {event->kind, event->duration_ns, event->value}};
    builder_keep(builder, (struct sort_key){.time_ns = event->time_ns}, &record, sizeof record.event,
                 (struct chars){event->text, event->text_bytes});
}
