/* Reads objects on V8's heap. A collection may have moved or freed any of them, so types are checked. */
#ifndef JUDDER_RECORD_RUNTIMES_V8_HEAP_H
#define JUDDER_RECORD_RUNTIMES_V8_HEAP_H

#include "record/runtimes/v8/layout.h"
#include "record/scripts/memory_blocks.h"

struct v8_heap {
    const struct v8_layout *layout;
    pid_t pid;
};

/* A value is either an object's address plus 1, or an integer in the upper half. */
static inline bool v8_is_object(uint64_t value)
{
    return value % V8_WORD == 1 && value >> 56 == 0;
}

static inline bool v8_is_integer(uint64_t value)
{
    return !(uint32_t)value;
}

static inline int32_t v8_integer(uint64_t value)
{
    return (int32_t)(value >> 32);
}

static inline uint64_t v8_field_address(uint64_t object, int64_t offset)
{
    return object - 1 + (uint64_t)offset;
}

/* 0 if it cannot be read. */
static inline uint64_t v8_field(struct v8_heap heap, uint64_t object, int64_t offset)
{
    return v8_is_object(object) ? remote_word(heap.pid, v8_field_address(object, offset)) : 0;
}

/* -1 for what is no object. */
int v8_type(struct v8_heap heap, uint64_t value);

static inline bool v8_is(struct v8_heap heap, uint64_t value, int type)
{
    return type && v8_type(heap, value) == type;
}

/* These replace what `into` holds. An array's items stay as bytes. */
bool v8_read_byte_array(struct v8_heap heap, uint64_t object, byte_array *into);
bool v8_read_array(struct v8_heap heap, uint64_t object, byte_array *into);
bool v8_read_bytecode(struct v8_heap heap, uint64_t object, byte_array *into);

/* An item of what v8_read_array() gave, or 0 beyond its end. */
uint64_t v8_item(const byte_array *array, int64_t index);

/* In UTF-16 units, or -1 for what is no string. */
int32_t v8_string_length(struct v8_heap heap, uint64_t value);
bool v8_read_units(struct v8_heap heap, uint64_t string, uint32_t first, uint32_t count, uint16_t *into);

/* A new string in UTF-8, cut if it is very long, or NULL. */
char *v8_read_text(struct v8_heap heap, uint64_t string);

#endif
