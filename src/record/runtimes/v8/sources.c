#include "record/runtimes/v8/sources.h"

#include <ctype.h>

enum {
    MAX_SOURCE_UNITS = 64 << 20,
    MAX_LINES = 4 << 20,
    CHUNK_UNITS = 32768,
    LINE_SEPARATOR = 0x2028,
    PARAGRAPH_SEPARATOR = 0x2029,
};

/* V8 works these out only when it needs them itself. */
static bool find_line_ends(struct v8_heap heap, uint64_t text, u32_array *ends)
{
    int32_t length = v8_string_length(heap, text);
    bool is_read = length >= 0 && length <= MAX_SOURCE_UNITS;
    uint16_t *units = memory_zeroed(CHUNK_UNITS, sizeof *units), before = 0;
    for (uint32_t first = 0; is_read && first < (uint32_t)length; first += CHUNK_UNITS) {
        uint32_t count = MIN((uint32_t)length - first, CHUNK_UNITS);
        is_read = ends->count < MAX_LINES && v8_read_units(heap, text, first, count, units);
        for (uint32_t i = 0; is_read && i < count; before = units[i++]) {
            if (units[i] == '\n' && before == '\r')
                *array_last(ends) = first + i;
            else if (units[i] == '\n' || units[i] == '\r' || units[i] == LINE_SEPARATOR ||
                     units[i] == PARAGRAPH_SEPARATOR)
                array_push(ends, first + i);
        }
    }
    free(units);
    return is_read;
}

/* An ES module is named by its URL. */
static void turn_url_into_path(char *name)
{
    static const char scheme[] = "file://";
    if (strncmp(name, scheme, sizeof scheme - 1) != 0)
        return;
    for (const char *from = name + sizeof scheme - 1; *from; name++) {
        if (from[0] == '%' && isxdigit((unsigned char)from[1]) && isxdigit((unsigned char)from[2])) {
            *name = (char)strtol((char[]){from[1], from[2], 0}, NULL, 16);
            from += 3;
        } else {
            *name = *from++;
        }
    }
    *name = 0;
}

const struct v8_source *v8_sources_find(struct v8_sources *sources, struct v8_heap heap, uint64_t script)
{
    if (!v8_is(heap, script, heap.layout->types.script))
        return NULL;
    uint64_t id = v8_field(heap, script, V8_SCRIPT_ID);
    char *file = v8_read_text(heap, v8_field(heap, script, V8_SCRIPT_NAME)) ?: string_copy("");
    turn_url_into_path(file);
    uint32_t number = map_get(&sources->by_address, script);
    struct v8_source *source = number ? sources->all.items[number - 1] : NULL;
    if (source && source->id == id && !strcmp(source->file, file)) {
        free(file);
    } else {
        source = memory_zeroed(1, sizeof *source);
        *source = (struct v8_source){id, file, !strncmp(file, "node:", strlen("node:")),
                                     .first_line = v8_integer(v8_field(heap, script, V8_SCRIPT_FIRST_LINE))};
        array_push(&sources->all, source);
        map_put(&sources->by_address, script, (uint32_t)sources->all.count);
        sources->bytes += sizeof *source + strlen(file);
    }
    if (!source->has_lines) {
        source->has_lines =
            find_line_ends(heap, v8_field(heap, script, V8_SCRIPT_SOURCE), &source->line_ends);
        if (!source->has_lines)
            array_free(&source->line_ends);
        sources->bytes += source->line_ends.capacity * sizeof(uint32_t);
    }
    return source;
}

void v8_sources_free(struct v8_sources *sources)
{
    array_each (source, &sources->all) {
        free((*source)->file);
        array_free(&(*source)->line_ends);
        free(*source);
    }
    array_free(&sources->all);
    map_free(&sources->by_address);
    *sources = (struct v8_sources){0};
}

uint32_t v8_source_line(const struct v8_source *source, int32_t position)
{
    if (position < 0 || !source->has_lines)
        return 0;
    size_t low = 0, high = source->line_ends.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (source->line_ends.items[middle] < (uint32_t)position)
            low = middle + 1;
        else
            high = middle;
    }
    return (uint32_t)MAX((int64_t)low + 1 + source->first_line, 0);
}
