#include "night/outlet.h"

#include "capture/definitions.h"
#include "capture/records.h"
#include "capture/series_reader.h"

#include <errno.h>
#include <unistd.h>

bool contents_unpack(struct block_contents *contents, const struct block *block, const uint8_t *payload)
{
    contents->payload.count = 0;
    bytes_append(&contents->payload, payload, block->payload_bytes);
    return block_unpack(contents);
}

void contents_events(const struct block_contents *contents, event_array *events)
{
    struct cursor records = cursor_over(&contents->columns[0]);
    events->count = 0;
    for (int64_t previous_ns = 0; records.left && !records.broken;) {
        struct event event;
        record_get_event(&records, &event, &previous_ns);
        array_push(events, event);
    }
}

static int write_if_room(void *context, const uint8_t *bytes, size_t length)
{
    struct outlet *outlet = context;
    if (outlet->overflow.count || length > outlet->most_bytes - outlet->bytes) {
        bytes_append(&outlet->overflow, bytes, length);
        return 0;
    }
    for (const uint8_t *end = bytes + length; bytes < end;) {
        ssize_t written = TEMP_FAILURE_RETRY(write(outlet->fd, bytes, (size_t)(end - bytes)));
        if (written < 0)
            return errno;
        bytes += written;
        outlet->bytes += (size_t)written;
    }
    return 0;
}

static uint32_t use_text(struct outlet *outlet, uint32_t text)
{
    const u32_array *strings = &outlet->dictionary->string_of_text;
    uint32_t id = text < strings->count ? strings->items[text] : 0;
    outlet_use(outlet, OF_STRING, id);
    return id;
}

static void write_string(struct outlet *outlet, uint32_t id)
{
    const struct capture *known = outlet->dictionary->capture;
    const char *text = capture_text(known, capture_text_of_string(known, id));
    record_put_string(writer_copy_record(outlet->writer, BLOCK_STRINGS), id, text, strlen(text));
}

static void write_site(struct outlet *outlet, uint32_t id)
{
    struct site site = capture_site(outlet->dictionary->capture, id);
    site.name = use_text(outlet, site.name);
    site.file = use_text(outlet, site.file);
    site.category = use_text(outlet, site.category);
    record_put_site(writer_copy_record(outlet->writer, BLOCK_SITES), id, &site);
}

static void write_track(struct outlet *outlet, uint32_t id)
{
    if (id >= outlet->dictionary->capture->tracks.count)
        return;
    struct track track = outlet->dictionary->capture->tracks.items[id].is;
    track.name = use_text(outlet, track.name);
    track.process_name = use_text(outlet, track.process_name);
    record_put_track(writer_copy_record(outlet->writer, BLOCK_TRACKS), id, &track);
}

static void write_location(struct outlet *outlet, uint32_t id)
{
    const struct located_function *functions = NULL;
    size_t count = capture_location(outlet->dictionary->capture, id, &functions);
    for (size_t i = 0; i < count; i++)
        outlet_use(outlet, OF_SITE, functions[i].site);
    series_writer_name_location(&outlet->series, id, functions, count);
}

static void write_stack(struct outlet *outlet, uint32_t id)
{
    struct stack stack = capture_stack(outlet->dictionary->capture, id);
    outlet_use(outlet, OF_LOCATION, stack.location);
    series_writer_define_stack(&outlet->series, id, stack);
}

static void (*const writers[DEFINITIONS])(struct outlet *, uint32_t) = {write_string, write_site, write_track,
                                                                        write_location, write_stack};

void outlet_start_using(struct outlet *outlet, enum definition kind, uint32_t id)
{
    byte_array *is_used = &outlet->is_used[kind];
    while (id >= is_used->count || !is_used->items[id]) {
        /* A reader takes a far larger id than the last for damage, so some on the way are defined too. */
        uint32_t next = (uint32_t)MIN(id, is_used->count + LARGEST_ID_JUMP / 2);
        array_extend(is_used, (size_t)next + 1);
        for (; !is_used->items[next];
             next = kind == OF_STACK ? capture_stack(outlet->dictionary->capture, next).parent : next) {
            is_used->items[next] = true;
            writers[kind](outlet, next);
        }
    }
}

void outlet_use_entry(struct outlet *outlet, const struct entry *entry)
{
    outlet_use(outlet, OF_TRACK, entry->track);
    outlet_use(outlet, OF_TRACK, entry->other_track);
    outlet_use(outlet, OF_STACK, entry->stack);
    outlet_use(outlet, OF_STACK, entry->other_stack);
    outlet_use(outlet, OF_LOCATION, entry->label);
}

void outlet_event(struct outlet *outlet, const struct event *event)
{
    bool names_site = event->kind == EVENT_SPAN_OPENED || event->kind >= EVENT_ZONE_INTEGER;
    outlet_use(outlet, OF_TRACK, event->track);
    outlet_use(outlet,
               event->kind == EVENT_FIBER ? OF_TRACK
               : names_site               ? OF_SITE
                                          : OF_STRING,
               event->subject);
    writer_event(outlet->writer, event);
}

static void write_new_series(struct outlet *outlet)
{
    const struct capture *known = outlet->dictionary->capture;
    while (outlet->series.series.count < known->series.count) {
        struct series series = known->series.items[outlet->series.series.count].is;
        series.name = use_text(outlet, series.name);
        series.unit = use_text(outlet, series.unit);
        series_writer_add_series(&outlet->series, series);
    }
    series_writer_flush(&outlet->series);
}

static void write_properties(struct outlet *outlet, const byte_array *records)
{
    byte_array copy = {0};
    bytes_append(&copy, records->items, records->count);
    writer_block(outlet->writer, (struct block){.type = BLOCK_PROPERTIES}, &copy, 1);
    array_free(&copy);
}

static uint32_t get_defined_id(enum definition kind, struct cursor *records)
{
    uint32_t id = (uint32_t)(kind == OF_LOCATION ? cursor_get(records) : 0);
    if (kind == OF_LOCATION) {
        for (uint64_t functions = cursor_get(records); functions; functions--)
            cursor_get(records);
        return id;
    }
    struct cursor record = cursor_get_run(records);
    return (uint32_t)cursor_get(&record);
}

void outlet_define(struct outlet *outlet, struct dictionary *dictionary, const struct block *block,
                   const uint8_t *payload)
{
    struct capture *known = dictionary->capture;
    const byte_array *column = &known->contents.columns[0];
    known->contents.payload.count = 0;
    bytes_append(&known->contents.payload, payload, block->payload_bytes);
    capture_take_block(known, block);
    if (block->type == BLOCK_PROPERTIES) {
        bytes_append(&dictionary->properties, column->items, column->count);
        write_properties(outlet, column);
    } else if (block->type == BLOCK_SERIES) {
        write_new_series(outlet);
    } else if (block->type != BLOCK_STACKS) {
        enum definition kind = block->type == BLOCK_LOCATIONS ? OF_LOCATION : block->type - BLOCK_STRINGS;
        for (struct cursor records = cursor_over(column); records.left && !records.broken;) {
            uint32_t id = get_defined_id(kind, &records);
            if (kind == OF_STRING) {
                array_extend(&dictionary->string_of_text, intern_count(&known->texts));
                dictionary->string_of_text.items[capture_text_of_string(known, id)] = id;
            }
            if (id < outlet->is_used[kind].count && outlet->is_used[kind].items[id])
                writers[kind](outlet, id);
        }
    }
}

struct outlet *outlet_open(const struct dictionary *dictionary, const byte_array *identity, int fd,
                           const char *path, uint64_t most_bytes)
{
    struct outlet *outlet = memory_zeroed(1, sizeof *outlet);
    *outlet = (struct outlet){dictionary, fd, .most_bytes = most_bytes, .writer = writer_open(-1, path, 1)};
    outlet->series.writer = outlet->writer;
    for (enum definition kind = 0; kind < DEFINITIONS; kind++)
        array_push(&outlet->is_used[kind], true);
    array_push(&outlet->is_used[OF_SITE], true); /* ZONE_CUT is no site either */
    writer_divert(outlet->writer, write_if_room, outlet, true);
    write_properties(outlet, identity);
    if (dictionary->properties.count)
        write_properties(outlet, &dictionary->properties);
    write_new_series(outlet);
    return outlet;
}

int outlet_flush(struct outlet *outlet, int64_t time_ns, bool is_end)
{
    series_writer_flush(&outlet->series);
    return (is_end ? writer_finish : writer_flush)(outlet->writer, time_ns);
}

void outlet_free(struct outlet *outlet)
{
    series_writer_free(&outlet->series);
    writer_free(outlet->writer);
    array_free(&outlet->overflow);
    for (enum definition kind = 0; kind < DEFINITIONS; kind++)
        array_free(&outlet->is_used[kind]);
    free(outlet);
}
