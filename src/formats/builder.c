#include "formats/builder_state.h"

#include <math.h>
#include <stdarg.h>

void builder_start(struct builder *builder, int fd, const struct judder_open_options *options)
{
    *builder = (struct builder){.options = options,
                                .writer = writer_append(fd, "a temporary file"),
                                .first_ns = INT64_MAX,
                                .last_ns = INT64_MIN};
    builder->series_writer.writer = builder->writer;
    array_extend(&builder->tracks, 1);
    array_extend(&builder->stack_depths, 1);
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
    map_free(&builder->stacks);
    array_free(&builder->stack_depths);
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

static bool is_below(struct builder *builder, uint64_t count, uint64_t limit, const char *things)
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
    is_below(builder, id, ID_LIMIT, "names");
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
    is_below(builder, id, ID_LIMIT, "zones and functions");
    return id;
}

void builder_hide(struct builder *builder, uint32_t site)
{
    array_extend(&builder->is_hidden, site + 1);
    builder->is_hidden.items[site] = !(builder->options->flags & JUDDER_OPEN_SHOW_HIDDEN);
}

uint32_t builder_add_track(struct builder *builder, struct track track)
{
    if (!is_below(builder, builder->tracks.count, TRACK_LIMIT, "threads and tracks"))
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

static void cover_span(struct builder *builder, int64_t start_ns, int64_t duration_ns)
{
    int64_t end_ns;
    if (duration_ns < 0 || __builtin_add_overflow(start_ns, duration_ns, &end_ns)) {
        input_fail(builder->input, "a duration is negative or out of range");
        return;
    }
    builder_cover(builder, start_ns);
    builder_cover(builder, end_ns);
}

static void add(struct builder *builder, struct sort_key key, const struct record *record, size_t extra_bytes,
                struct chars text)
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
    add(builder, (struct sort_key){.time_ns = time_ns}, record, 0, (struct chars){0});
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
    cover_span(builder, zone->start_ns, zone->duration_ns);
    if (builder_hides(builder, zone->site))
        return;
    struct record record = {RECORD_ZONE, zone->is_unfinished, zone->track, zone->site,
                            .parent_order = zone->parent_order};
    struct sort_key key = {zone->start_ns, zone->duration_ns, zone->order};
    if (!zone->duration_ns && zone->knows_parent) {
        record.kind = RECORD_PLACED_ZONE;
        key.duration_ns = zone->parent_duration_ns ? zone->parent_duration_ns : INT64_MAX;
    }
    add(builder, key, &record, record.kind == RECORD_ZONE ? 0 : sizeof record.parent_order, zone->note);
}

void builder_event(struct builder *builder, const struct event *event)
{
    cover_span(builder, event->time_ns, event->duration_ns);
    struct record record = {RECORD_EVENT, .track = event->track, .subject = event->subject,
                            .event = {event->kind, event->duration_ns, event->value}};
    add(builder, (struct sort_key){.time_ns = event->time_ns}, &record, sizeof record.event,
        (struct chars){event->text, event->text_bytes});
}

uint32_t builder_location(struct builder *builder, const struct located_function *functions, size_t count)
{
    u32_array *codes = &builder->scratch;
    codes->count = 0;
    array_push(codes, 0); /* so that a location with nothing to show has an id too */
    for (size_t i = 0; i < count; i++)
        if (!builder_hides(builder, functions[i].site))
            array_push(codes,
                       functions[i].site << 2 | functions[i].always_calls << 1 | functions[i].is_system);
    uint32_t next = intern_count(&builder->locations);
    uint32_t id = intern_bytes(&builder->locations, codes->items, codes->count * sizeof *codes->items);
    if (id != next || !is_below(builder, id, ID_LIMIT, "locations") ||
        !is_below(builder, count, DEPTH_LIMIT, "inlined functions"))
        return id;
    struct located_function *shown = memory_zeroed(codes->count, sizeof *shown);
    for (size_t i = 1; i < codes->count; i++)
        shown[i] = (struct located_function){codes->items[i] >> 2, codes->items[i] & 1, codes->items[i] & 2};
    series_writer_name_location(&builder->series_writer, id, shown + 1, codes->count - 1);
    builder->hidden_location = count && codes->count == 1 ? id : builder->hidden_location;
    free(shown);
    return id;
}

uint32_t builder_function(struct builder *builder, struct site site)
{
    return builder_location(builder, &(struct located_function){.site = builder_site(builder, site)}, 1);
}

uint32_t builder_stack(struct builder *builder, uint32_t parent, uint32_t location)
{
    uint32_t id = map_get(&builder->stacks, map_key(parent, location));
    if (id || location == builder->hidden_location)
        return id ? id : parent;
    uint16_t depth = builder->stack_depths.items[parent];
    if (depth == DEPTH_LIMIT)
        input_fail(builder->input, "a stack is deeper than the limit of %s", spell_count(DEPTH_LIMIT).text);
    if (builder->input->error || !is_below(builder, builder->stack_depths.count, STACK_LIMIT, "stacks"))
        return parent;
    id = series_writer_add_stack(&builder->series_writer, (struct stack){parent, location});
    array_push(&builder->stack_depths, depth + 1);
    map_put(&builder->stacks, map_key(parent, location), id);
    return id;
}

uint32_t builder_series(struct builder *builder, struct series series)
{
    uint32_t id = map_get(&builder->series_of_name, series.name);
    if (id || !is_below(builder, builder->series.count + 1, SERIES_LIMIT, "series"))
        return id ? id : 1;
    bool is_whole =
        series.weights_last || series.is_heap || series.unit == builder_string(builder, chars_of("ns"));
    series.weights_last &= !series.is_timeless;
    series.decimals = 0;
    array_push(&builder->series, (struct built_series){series, .is_whole = is_whole});
    map_put(&builder->series_of_name, series.name, (uint32_t)builder->series.count);
    return (uint32_t)builder->series.count;
}

void builder_choose_series(struct builder *builder, uint32_t series)
{
    builder->chosen_series = series;
}

/* How many decimals a series needs is only known at the end, so fractions wait beside the whole weights. */
static void add_entry(struct builder *builder, uint32_t series, struct entry entry, double fraction)
{
    struct built_series *built = &builder->series.items[series - 1];
    if (!entry_ends_block(&entry)) {
        built->total += (long double)entry.weight + fraction;
        built->count += entry.count;
    }
    if (entry.weight < 0)
        input_fail(builder->input, "a weight is negative");
    if (built->total >= TIME_LIMIT_NS || built->count >= TIME_LIMIT_NS ||
        (built->is.is_heap && entry.count > UINT32_MAX))
        input_fail(builder->input, "the counts or weights of a series add up past the limit of 2^61");
    for (double scaled; fraction && built->is.decimals < DECIMALS_LIMIT; built->is.decimals++) {
        scaled = fraction * pow(10, built->is.decimals);
        if (fabs(scaled - round(scaled)) < 1e-10 * pow(10, built->is.decimals))
            break;
    }
    if (!built->is.is_timeless)
        cover_span(builder, entry.time_ns, built->is.weights_last ? entry.weight : 0);
    if (entry_ends_block(&entry))
        builder_cover(builder, entry.born_ns);
    entry.track = entry.track ? entry.track : builder_thread(builder, NO_NUMBER, NO_NUMBER);
    struct record record = {RECORD_ENTRY, .subject = series, .entry = {entry, fraction}};
    add(builder, (struct sort_key){.time_ns = built->is.is_timeless ? INT64_MIN : entry.time_ns}, &record,
        sizeof record.entry, (struct chars){0});
}

void builder_entry(struct builder *builder, uint32_t series, struct entry entry)
{
    add_entry(builder, series, entry, 0);
}

void builder_real_entry(struct builder *builder, uint32_t series, struct entry entry, long double weight)
{
    long double bounded = weight >= 0 ? MIN(weight, TIME_LIMIT_NS) : -1;
    long double whole = builder->series.items[series - 1].is_whole ? roundl(bounded) : floorl(bounded);
    entry.weight = (int64_t)whole;
    add_entry(builder, series, entry,
              builder->series.items[series - 1].is_whole ? 0 : (double)(bounded - whole));
}
