#include "capture/filter/thinned_writer.h"

#include "capture/codec/records.h"
#include "capture/read/definitions.h"
#include "capture/read/series_reader.h"

#include <errno.h>
#include <unistd.h>

static int write_if_room(void *context, const uint8_t *bytes, size_t length)
{
    struct thinned_writer *thinned = context;
    if (thinned->overflow.count || length > thinned->most_bytes - thinned->bytes) {
        bytes_append(&thinned->overflow, bytes, length);
        return 0;
    }
    for (const uint8_t *end = bytes + length; bytes < end;) {
        ssize_t written = TEMP_FAILURE_RETRY(write(thinned->fd, bytes, (size_t)(end - bytes)));
        if (written < 0)
            return errno;
        bytes += written;
        thinned->bytes += (size_t)written;
    }
    return 0;
}

static uint32_t copy_text(void *owner, uint32_t text)
{
    struct thinned_writer *thinned = owner;
    const u32_array *strings = &thinned->dictionary->string_of_text;
    return copier_use(&thinned->copier, OF_STRING, text < strings->count ? strings->items[text] : 0);
}

static void write_definition(struct thinned_writer *thinned, enum definition kind, uint32_t id)
{
    struct copier *copier = &thinned->copier;
    const struct capture *known = copier->from;
    if (kind == OF_STRING) {
        const char *text = capture_text(known, capture_text_of_string(known, id));
        record_put_string(writer_copy_record(thinned->writer, BLOCK_STRINGS), id, text, strlen(text));
    } else if (kind == OF_SITE) {
        struct site site = copier_translate_site(copier, id);
        struct code_facts facts = copier_translate_facts(copier, id);
        record_put_site(writer_copy_record(thinned->writer, BLOCK_SITES), id, &site, &facts);
    } else if (kind == OF_TRACK && id < known->tracks.count) {
        struct track track = copier_translate_track(copier, id);
        record_put_track(writer_copy_record(thinned->writer, BLOCK_TRACKS), id, &track);
    } else if (kind == OF_LOCATION) {
        copier_name_location(copier, id);
    } else if (kind == OF_STACK) {
        struct stack stack = capture_stack(known, id);
        copier_use(copier, OF_LOCATION, stack.location);
        series_writer_define_stack(&thinned->series, id, stack);
    }
}

static void define_with_old_id(void *owner, enum definition kind, uint32_t id)
{
    struct thinned_writer *thinned = owner;
    struct copier *copier = &thinned->copier;
    while (!copier_has(copier, kind, id)) {
        /* A reader takes a far larger id than the last for damage, so some on the way are defined too. */
        for (uint32_t next = (uint32_t)MIN(id, copier->ids[kind].count + LARGEST_ID_JUMP / 2);
             !copier_has(copier, kind, next);
             next = kind == OF_STACK ? capture_stack(copier->from, next).parent : next) {
            copier_set_id(copier, kind, next, next);
            write_definition(thinned, kind, next);
        }
    }
}

void thinned_writer_event(struct thinned_writer *thinned, const struct event *event)
{
    copier_use(&thinned->copier, OF_TRACK, event->track);
    copier_use(&thinned->copier, definition_of_subject(event->kind), event->subject);
    writer_event(thinned->writer, event);
}

static void write_new_series(struct thinned_writer *thinned)
{
    const struct capture *known = thinned->dictionary->capture;
    while (thinned->series.series.count < known->series.count) {
        struct series series = known->series.items[thinned->series.series.count].is;
        series_writer_add_series(&thinned->series, copier_translate_series(&thinned->copier, series));
    }
    series_writer_flush(&thinned->series);
}

static void write_properties(struct thinned_writer *thinned, const byte_array *records)
{
    byte_array copy = {0};
    bytes_append(&copy, records->items, records->count);
    writer_block(thinned->writer, (struct block){.type = BLOCK_PROPERTIES}, &copy, 1);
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

void thinned_writer_define(struct thinned_writer *thinned, struct dictionary *dictionary,
                           const struct block *block, const uint8_t *payload)
{
    struct capture *known = dictionary->capture;
    const byte_array *column = &known->contents.columns[0];
    capture_take_block(known, block, payload);
    if (block->type == BLOCK_PROPERTIES) {
        bytes_append(&dictionary->properties, column->items, column->count);
        write_properties(thinned, column);
    } else if (block->type == BLOCK_SERIES) {
        write_new_series(thinned);
    } else if (block->type != BLOCK_STACKS) {
        enum definition kind = block->type == BLOCK_LOCATIONS ? OF_LOCATION : block->type - BLOCK_STRINGS;
        for (struct cursor records = cursor_over(column); records.left && !records.broken;) {
            uint32_t id = get_defined_id(kind, &records);
            if (kind == OF_STRING) {
                array_extend(&dictionary->string_of_text, intern_count(&known->texts));
                dictionary->string_of_text.items[capture_text_of_string(known, id)] = id;
            }
            if (copier_has(&thinned->copier, kind, id))
                write_definition(thinned, kind, id);
        }
    }
}

void thinned_writer_property(struct thinned_writer *thinned, struct dictionary *dictionary, const char *key,
                             const char *value)
{
    bytes_put_run(&dictionary->properties, key, strlen(key));
    bytes_put_run(&dictionary->properties, value, strlen(value));
    writer_property(thinned->writer, key, value);
}

struct thinned_writer *thinned_writer_open(const struct dictionary *dictionary, const byte_array *identity,
                                           int fd, const char *path, uint64_t most_bytes)
{
    struct thinned_writer *thinned = memory_zeroed(1, sizeof *thinned);
    *thinned =
        (struct thinned_writer){dictionary, fd, .most_bytes = most_bytes, .writer = writer_open(-1, path, 1)};
    thinned->series.writer = thinned->writer;
    thinned->copier = (struct copier){dictionary->capture, &thinned->series, define_with_old_id, copy_text,
                                      .owner = thinned};
    copier_start(&thinned->copier);
    /* So that any operation on zones can be used like a site, without a branch. */
    copier_set_id(&thinned->copier, OF_SITE, ZONE_END, ZONE_END);
    copier_set_id(&thinned->copier, OF_SITE, ZONE_CUT, ZONE_CUT);
    writer_divert(thinned->writer, write_if_room, thinned, true);
    write_properties(thinned, identity);
    if (dictionary->properties.count)
        write_properties(thinned, &dictionary->properties);
    write_new_series(thinned);
    return thinned;
}

int thinned_writer_flush(struct thinned_writer *thinned, int64_t time_ns, bool is_end)
{
    series_writer_flush(&thinned->series);
    return (is_end ? writer_finish : writer_flush)(thinned->writer, time_ns);
}

void thinned_writer_free(struct thinned_writer *thinned)
{
    series_writer_free(&thinned->series);
    writer_free(thinned->writer);
    array_free(&thinned->overflow);
    copier_free(&thinned->copier);
    free(thinned);
}
