#include "record/runtimes/v8/heap.h"

enum {
    MAX_ARRAY_BYTES = 1 << 20,
    MAX_TEXT_UNITS = 1024,
    MAX_STRING_PIECES = 64,

    /* A string's type is made of these. */
    FIRST_NON_STRING = 128,
    SHAPE_MASK = 7,
    SEQUENTIAL = 0,
    JOINED = 1,
    EXTERNAL = 2,
    SLICED = 3,
    THIN = 5,
    ONE_BYTE = 8,
    UNCACHED = 16,

    STRING_LENGTH = 12,
    STRING_FIRST = 16,
    STRING_SECOND = 24,
};

int v8_type(struct v8_heap heap, uint64_t value)
{
    uint64_t map = v8_field(heap, value, 0);
    uint16_t type;
    return v8_is_object(map) && remote_bytes(heap.pid, v8_field_address(map, V8_MAP_TYPE), &type, sizeof type)
               ? type
               : -1;
}

static bool is_any(struct v8_heap heap, uint64_t object, const int *types, size_t count)
{
    int type = v8_type(heap, object);
    for (size_t i = 0; i < count; i++)
        if (types[i] && types[i] == type)
            return true;
    return false;
}

static bool read_items(struct v8_heap heap, uint64_t object, int start, size_t item_bytes, byte_array *into)
{
    uint64_t length = v8_field(heap, object, V8_ARRAY_LENGTH);
    size_t bytes = (length >> 32) * item_bytes;
    into->count = 0;
    if (!v8_is_integer(length) || bytes > MAX_ARRAY_BYTES)
        return false;
    array_reserve(into, bytes + 1);
    if (!remote_bytes(heap.pid, v8_field_address(object, start), into->items, bytes))
        return false;
    into->count = bytes;
    return true;
}

bool v8_read_byte_array(struct v8_heap heap, uint64_t object, byte_array *into)
{
    const struct v8_types *types = &heap.layout->types;
    return is_any(heap, object, types->byte_arrays, COUNT_OF(types->byte_arrays)) &&
           read_items(heap, object, V8_ARRAY_ITEMS, 1, into);
}

bool v8_read_array(struct v8_heap heap, uint64_t object, byte_array *into)
{
    const struct v8_types *types = &heap.layout->types;
    return is_any(heap, object, types->arrays, COUNT_OF(types->arrays)) &&
           read_items(heap, object, V8_ARRAY_ITEMS, V8_WORD, into);
}

bool v8_read_bytecode(struct v8_heap heap, uint64_t object, byte_array *into)
{
    return v8_is(heap, object, heap.layout->types.bytecode) &&
           read_items(heap, object, heap.layout->bytecode_start, 1, into);
}

uint64_t v8_item(const byte_array *array, int64_t index)
{
    return index >= 0 && (size_t)index < array->count / V8_WORD
               ? word_at(array->items, (size_t)index * V8_WORD)
               : 0;
}

int32_t v8_string_length(struct v8_heap heap, uint64_t value)
{
    int type = v8_type(heap, value);
    int32_t length;
    return type >= 0 && type < FIRST_NON_STRING &&
                   remote_bytes(heap.pid, v8_field_address(value, STRING_LENGTH), &length, sizeof length)
               ? MAX(length, -1)
               : -1;
}

struct string_part {
    uint64_t string;
    uint32_t first, count;
    uint16_t *into;
};

static bool read_flat(struct v8_heap heap, uint64_t characters, bool is_one_byte, struct string_part part)
{
    size_t width = is_one_byte ? 1 : 2;
    if (!remote_bytes(heap.pid, characters + part.first * width, part.into, part.count * width))
        return false;
    for (size_t i = part.count; is_one_byte && i--;)
        part.into[i] = ((const uint8_t *)part.into)[i];
    return true;
}

/* Reads a part, or adds those that it is made of. */
static bool read_part(struct v8_heap heap, struct string_part part, struct string_part *pending,
                      size_t *count)
{
    int type = v8_type(heap, part.string), shape = type & SHAPE_MASK;
    if (type < 0 || type >= FIRST_NON_STRING)
        return false;
    if (shape == SEQUENTIAL)
        return read_flat(heap, v8_field_address(part.string, STRING_FIRST), type & ONE_BYTE, part);
    uint64_t second = shape == THIN ? 0 : v8_field(heap, part.string, STRING_SECOND);
    if (shape == EXTERNAL)
        return !(type & UNCACHED) && read_flat(heap, second, type & ONE_BYTE, part);

    part.string = v8_field(heap, part.string, STRING_FIRST);
    if (shape == SLICED)
        part.first += (uint32_t)v8_integer(second);
    if (shape == JOINED) {
        uint32_t length = (uint32_t)v8_string_length(heap, part.string);
        uint32_t in_first = part.first < length ? MIN(part.count, length - part.first) : 0;
        pending[(*count)++] = (struct string_part){second, part.first + in_first - length,
                                                   part.count - in_first, part.into + in_first};
        part.count = in_first;
    }
    pending[(*count)++] = part;
    return shape == SLICED || shape == JOINED || shape == THIN;
}

bool v8_read_units(struct v8_heap heap, uint64_t string, uint32_t first, uint32_t count, uint16_t *into)
{
    struct string_part pending[MAX_STRING_PIECES + 1] = {{string, first, count, into}};
    size_t left = 1;
    for (size_t step = 0; left && step < MAX_STRING_PIECES; step++) {
        struct string_part part = pending[--left];
        if (part.count && !read_part(heap, part, pending, &left))
            return false;
    }
    return !left;
}

static char *put_utf8(char *to, uint32_t point)
{
    int more = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
    *to++ = (char)(more ? 0xff80 >> more | point >> 6 * more : point);
    while (more--)
        *to++ = (char)(0x80 | (point >> 6 * more & 0x3f));
    return to;
}

char *v8_read_text(struct v8_heap heap, uint64_t string)
{
    uint16_t units[MAX_TEXT_UNITS];
    int32_t length = v8_string_length(heap, string), count = MIN(length, MAX_TEXT_UNITS);
    if (count < 0 || !v8_read_units(heap, string, 0, (uint32_t)count, units))
        return NULL;
    char *text = memory_zeroed((size_t)count + 1, 3), *end = text;
    for (int32_t i = 0; i < count; i++) {
        uint32_t point = units[i];
        if (point >> 10 == 0xd800 >> 10 && i + 1 < count && units[i + 1] >> 10 == 0xdc00 >> 10)
            point = 0x10000 + ((point & 0x3ff) << 10 | (units[++i] & 0x3ff));
        else if (point >> 11 == 0xd800 >> 11 || point < ' ')
            point = '?';
        end = put_utf8(end, point);
    }
    return text;
}
