/* Byte buffers with variable-length integers (LEB128), and a cursor that cannot read past its end. */
#ifndef JUDDER_BASE_BYTES_H
#define JUDDER_BASE_BYTES_H

#include "base/memory.h"

typedef ARRAY(uint8_t) byte_array;

void bytes_append(byte_array *to, const void *bytes, size_t length);
void bytes_put(byte_array *to, uint64_t value);

/* A length, then that many bytes. */
void bytes_put_run(byte_array *to, const void *bytes, size_t length);

/* Zigzag coding, which keeps small negative numbers short. */
static inline uint64_t fold_sign(int64_t value)
{
    return value < 0 ? ~((uint64_t)value << 1) : (uint64_t)value << 1;
}

static inline int64_t unfold_sign(uint64_t folded)
{
    return (int64_t)(folded & 1 ? ~(folded >> 1) : folded >> 1);
}

struct cursor {
    const uint8_t *at;
    size_t left;
    bool broken; /* something ended in the middle */
};

static inline struct cursor cursor_over(const byte_array *bytes)
{
    return (struct cursor){.at = bytes->items, .left = bytes->count};
}

/* At the end these give 0 or an empty run, so that a record's missing last fields read as defaults. */
uint64_t cursor_get(struct cursor *from);
struct cursor cursor_get_run(struct cursor *from);

/* Reads a number that must be below `limit`; any other breaks the cursor and gives 0. */
uint64_t cursor_get_below(struct cursor *from, uint64_t limit);

#endif
