#include "record/runtimes/python/objects.h"

#include "base/text.h"
#include "record/scripts/memory_blocks.h"

#include <unistr.h>

enum {
    MAX_CHARACTERS = 4096,
    MAX_BYTES = 16 << 20,
    MAX_ITEMS = 4096,
    MAX_ATTRIBUTES = 64,
    WORD = sizeof(uint64_t),
};

/* Counted from the end of an object's header. */
enum {
    TYPE_NAME = 8,
    TYPE_BASIC_SIZE = 16,
    TYPE_FLAGS = 152,
    TYPE_DICT_OFFSET = 272,
    STRING_STATE = 16,
    BYTES_CONTENTS = 16,
    DICT_KEYS = 16,
    DICT_VALUES = 24,
};

enum {
    FLAG_INLINE_VALUES = 1 << 2,
    FLAG_MANAGED_DICT = 1 << 4,
    FLAG_TUPLE = 1 << 26,
    FLAG_BYTES = 1 << 27,
    FLAG_STRING = 1 << 28,
};

static uint64_t field(struct python_memory memory, uint64_t object, uint64_t offset)
{
    return remote_word(memory.tid, object + memory.layout->header_bytes + offset);
}

static uint64_t type_of(struct python_memory memory, uint64_t object)
{
    return remote_word(memory.tid, object + memory.layout->header_bytes - WORD);
}

static bool has_flag(struct python_memory memory, uint64_t object, uint64_t flag)
{
    return field(memory, type_of(memory, object), TYPE_FLAGS) & flag;
}

/* A byte of a file's name that is not UTF-8 is held as half of a surrogate pair. */
static char *encode(const uint8_t *units, size_t count, size_t unit_bytes)
{
    byte_array bytes = {0};
    array_reserve(&bytes, 4 * count + 1);
    for (size_t i = 0; i < count; i++) {
        uint32_t point = 0;
        memcpy(&point, units + i * unit_bytes, unit_bytes);
        int length = u8_uctomb(bytes.items + bytes.count, point, 4);
        if (length < 0)
            bytes.items[bytes.count] = (uint8_t)point;
        bytes.count += (size_t)MAX(length, 1);
    }
    char *text = text_from_bytes(bytes.items, bytes.count);
    array_free(&bytes);
    return text;
}

char *python_string(struct python_memory memory, uint64_t object, struct remote_extent *characters)
{
    const struct python_layout *layout = memory.layout;
    uint64_t head[3];
    if (!has_flag(memory, object, FLAG_STRING) ||
        !remote_bytes(memory.tid, object + layout->header_bytes, head, sizeof head))
        return NULL;
    uint64_t length = head[0];
    uint64_t state = head[STRING_STATE / WORD] >> (layout->is_free_threaded && layout->minor >= 14 ? 8 : 2);
    size_t unit_bytes = state & 7;
    bool is_compact = state & 8, is_ascii = state & 16, is_old = layout->minor < 12;
    if (!is_compact || length > MAX_CHARACTERS || (unit_bytes != 1 && unit_bytes != 2 && unit_bytes != 4))
        return NULL;
    size_t start = is_ascii ? (is_old ? 32 : 24) : (is_old ? 56 : 40);
    *characters = (struct remote_extent){object + layout->header_bytes + start, (length + 1) * unit_bytes};
    uint8_t *units = memory_zeroed(1, characters->bytes);
    bool is_read = remote_bytes(memory.tid, characters->address, units, characters->bytes) &&
                   !units[length * unit_bytes];
    char *text = is_read ? encode(units, length, unit_bytes) : NULL;
    free(units);
    return text;
}

struct remote_extent python_bytes(struct python_memory memory, uint64_t object)
{
    uint64_t length = has_flag(memory, object, FLAG_BYTES) ? field(memory, object, 0) : 0;
    return (struct remote_extent){object + memory.layout->header_bytes + BYTES_CONTENTS,
                                  length <= MAX_BYTES ? length : 0};
}

void python_add_items(struct python_memory memory, uint64_t tuple, address_array *items)
{
    uint64_t count = has_flag(memory, tuple, FLAG_TUPLE) ? field(memory, tuple, 0) : 0;
    count = MIN(count, MAX_ITEMS);
    uint64_t first = tuple + memory.layout->header_bytes + (memory.layout->minor >= 14 ? 2 * WORD : WORD);
    array_reserve(items, items->count + count);
    if (remote_bytes(memory.tid, first, items->items + items->count, count * WORD))
        items->count += count;
}

bool python_is_code_type(struct python_memory memory, uint64_t type)
{
    char name[sizeof "code"];
    return remote_bytes(memory.tid, field(memory, type, TYPE_NAME), name, sizeof name) &&
           !memcmp(name, "code", sizeof name);
}

/* Instances of a class share their keys, and then each has only an array of values. */
struct attributes {
    uint64_t keys, values;
};

static uint64_t past_values_header(const struct python_layout *layout, uint64_t values)
{
    return values && layout->minor >= 13 ? values + WORD : values;
}

static struct attributes attributes_of(struct python_memory memory, uint64_t instance)
{
    const struct python_layout *layout = memory.layout;
    uint64_t type = type_of(memory, instance), flags = field(memory, type, TYPE_FLAGS), values = 0;
    uint64_t dict_place = layout->minor < 11 || !(flags & FLAG_MANAGED_DICT)
                              ? instance + field(memory, type, TYPE_DICT_OFFSET)
                              : instance - (layout->is_free_threaded ? WORD : 3 * WORD);
    uint64_t dict = remote_word(memory.tid, dict_place);
    if (layout->minor == 11 && !dict)
        values = remote_word(memory.tid, instance - UINT64_C(4) * WORD);
    else if (layout->minor == 12 && dict & 1)
        values = dict + 1;
    else if (layout->minor >= 13 && !dict && flags & FLAG_INLINE_VALUES)
        values = past_values_header(layout, instance + field(memory, type, TYPE_BASIC_SIZE));
    uint64_t shared_keys = layout->minor == 11 ? 856 : layout->minor < 15 ? 864 : 872;
    return values ? (struct attributes){field(memory, type, shared_keys), values}
                  : (struct attributes){field(memory, dict, DICT_KEYS),
                                        past_values_header(layout, field(memory, dict, DICT_VALUES))};
}

uint64_t python_attribute(struct python_memory memory, uint64_t instance, const char *name)
{
    struct attributes attributes = attributes_of(memory, instance);
    uint8_t head[5 * WORD];
    if (!remote_bytes(memory.tid, attributes.keys, head, sizeof head))
        return 0;
    /* The entries follow an index, whose items are one byte wide in a table as small as this. */
    bool is_old = memory.layout->minor < 11, has_hashes = is_old || !head[10];
    uint64_t count = word_at(head, is_old ? 32 : 24), stride = has_hashes ? 3 * WORD : 2 * WORD;
    uint64_t key = attributes.keys + (is_old ? 40 + word_at(head, 8) : 32 + (UINT64_C(1) << head[9] % 32)) +
                   (has_hashes ? WORD : 0);
    for (uint64_t i = 0; i < MIN(count, MAX_ATTRIBUTES); i++, key += stride) {
        char *text = python_string(memory, remote_word(memory.tid, key), &(struct remote_extent){0});
        bool is_sought = text && !strcmp(text, name);
        free(text);
        if (is_sought)
            return remote_word(memory.tid, attributes.values ? attributes.values + i * WORD : key + WORD);
    }
    return 0;
}
