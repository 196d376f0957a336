/* The formats are in the data contract DebugInfo and the description of ReadyToRun
 * of dotnet/runtime. */
#include "record/runtimes/dotnet/debug_bounds.h"

enum {
    HAS_PATCHPOINTS = 1,
    HAS_RICH_INFO = 2,
    PATCHPOINT_LOCALS = 24, /* after their count */
    SECTION_COUNT = 12,
    SECTIONS = 16,
    SECTION_BYTES = 12,
    MAX_SECTIONS = 64,
    SECTION_DEBUG_INFO = 105,
    BLOCK_ITEMS = 16,
    IL_BIAS = 3, /* the numbers below it stand for epilogue, prologue and no IL */
    SOURCE_BITS = 2,
};

uint64_t debug_bounds_of_jit_code(const struct clr_version *version, const struct image *memory,
                                  uint64_t debug_info)
{
    struct image image = *memory;
    struct image_cursor cursor = {&image, debug_info};
    uint64_t flags = debug_info ? image_next(&cursor, 1) : UINT8_MAX;
    if (flags > (HAS_PATCHPOINTS | HAS_RICH_INFO))
        return 0;
    if (flags & HAS_PATCHPOINTS) {
        cursor.at += version->patchpoint_local_count;
        cursor.at += PATCHPOINT_LOCALS + 4 * image_number(&image, cursor.at, 4);
    }
    if (flags & HAS_RICH_INFO)
        cursor.at += 4 + image_number(&image, cursor.at, 4);
    return image.is_broken ? 0 : cursor.at;
}

/* The ones at the bottom of the first byte count the bytes that follow. */
static uint32_t next_native_number(struct image_cursor *cursor)
{
    unsigned more = (unsigned)__builtin_ctzll(~image_number(cursor->image, cursor->at, 1));
    return (uint32_t)(more < 4 ? image_next(cursor, more + 1) >> (more + 1) : image_next(cursor, 5) >> 8);
}

/* A sparse array has a binary tree for each block of items. Gives 0 for one that is missing. */
static uint64_t find_item(struct image *image, uint64_t array, uint32_t index)
{
    struct image_cursor cursor = {image, array};
    uint32_t header = next_native_number(&cursor);
    size_t entry_bytes = (size_t)1 << MIN(header & 3, 2);
    if (index >= header >> 2)
        return 0;
    cursor.at += image_number(image, cursor.at + index / BLOCK_ITEMS * entry_bytes, entry_bytes);
    for (uint32_t bit = BLOCK_ITEMS / 2; bit; bit /= 2) {
        uint64_t start = cursor.at;
        uint32_t node = next_native_number(&cursor);
        if (!(node & (index & bit ? 2 : 1)))
            return node == index % BLOCK_ITEMS << 2 ? cursor.at : 0; /* a lone item has no tree */
        if (index & bit)
            cursor.at = start + (node >> 2);
    }
    return cursor.at;
}

uint64_t debug_bounds_of_precompiled_code(const struct image *memory, uint64_t base, uint64_t header,
                                          uint32_t function)
{
    struct image image = *memory;
    uint64_t count = image_number(&image, header + SECTION_COUNT, 4), item = 0;
    for (uint64_t i = 0, section = header + SECTIONS; i < MIN(count, MAX_SECTIONS);
         i++, section += SECTION_BYTES)
        if (image_number(&image, section, 4) == SECTION_DEBUG_INFO)
            item = find_item(&image, base + image_number(&image, section + 4, 4), function);
    if (!item)
        return 0;
    struct image_cursor cursor = {&image, item};
    uint32_t back = next_native_number(&cursor); /* equal tables are shared */
    return image.is_broken ? 0 : back ? item - back : cursor.at;
}

struct bit_cursor {
    struct image *image;
    uint64_t start, bits;
};

static uint32_t next_bits(struct bit_cursor *cursor, uint32_t count)
{
    unsigned skipped = cursor->bits % 8;
    uint64_t bytes =
        image_number(cursor->image, cursor->start + cursor->bits / 8, howmany(skipped + count, 8));
    cursor->bits += count;
    return (uint32_t)(bytes >> skipped & ((UINT64_C(1) << count) - 1));
}

/* Each nibble has three bits of it, the highest first. */
static uint32_t next_nibbles(struct bit_cursor *cursor)
{
    uint32_t number = 0, nibble = 8;
    for (int i = 0; i < 11 && nibble & 8; i++) {
        nibble = next_bits(cursor, 4);
        number = number << 3 | (nibble & 7);
    }
    return number;
}

void debug_bounds_read(void *self, struct image *memory, const struct code_piece *piece, il_offsets *offsets)
{
    const struct script_host *host = self;
    bool is_packed = ((const struct clr_layout *)host->layout)->version->has_packed_bounds;
    struct bit_cursor cursor = {memory, piece->offsets, 0};
    uint32_t length = next_nibbles(&cursor);
    if (!length || length == UINT32_MAX) /* a profiler has changed the IL */
        return;
    next_nibbles(&cursor); /* the length of the variables' table */
    cursor.bits = roundup(cursor.bits, 8);
    uint64_t end = cursor.bits + UINT64_C(8) * length;
    uint32_t count = next_nibbles(&cursor), native_bits = 0, il_bits = 0, native = 0;
    if (is_packed) {
        native_bits = next_nibbles(&cursor) % 32 + 1;
        il_bits = next_nibbles(&cursor) % 32 + 1;
        cursor.bits = roundup(cursor.bits, 8);
    }
    for (uint32_t i = 0; i < MIN(count, MAX_METHOD_LINES) && cursor.bits < end && !memory->is_broken; i++) {
        cursor.bits += is_packed ? SOURCE_BITS : 0;
        native += is_packed ? next_bits(&cursor, native_bits) : next_nibbles(&cursor);
        uint32_t il = is_packed ? next_bits(&cursor, il_bits) : next_nibbles(&cursor);
        if (!is_packed)
            next_nibbles(&cursor); /* the kind of boundary */
        if (il >= IL_BIAS)
            array_push(offsets, (struct il_offset){native, il - IL_BIAS});
    }
    memory->is_broken |= roundup(cursor.bits, 8) != end;
}
