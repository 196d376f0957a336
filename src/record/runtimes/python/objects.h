/* Reads Python's plain objects out of a program. What is not one, or is too large, gives nothing. */
#ifndef JUDDER_RECORD_RUNTIMES_PYTHON_OBJECTS_H
#define JUDDER_RECORD_RUNTIMES_PYTHON_OBJECTS_H

#include "base/bytes.h"
#include "record/runtimes/python/layout.h"

/* One process's objects, as they are reached through one of its threads. */
struct python_memory {
    const struct python_layout *layout;
    pid_t tid;
};

typedef ARRAY(uint64_t) address_array;

/* Where an object's contents lie. */
struct remote_extent {
    uint64_t address;
    size_t bytes;
};

/* A new string, in UTF-8, or NULL. */
char *python_string(struct python_memory memory, uint64_t object, struct remote_extent *characters);

struct remote_extent python_bytes(struct python_memory memory, uint64_t object);
void python_add_items(struct python_memory memory, uint64_t tuple, address_array *items);
bool python_is_code_type(struct python_memory memory, uint64_t type);

/* One that the instance itself holds, or 0. */
uint64_t python_attribute(struct python_memory memory, uint64_t instance, const char *name);

/* From 3.14 on, a frame's references carry flags. */
static inline uint64_t python_untagged(uint64_t reference)
{
    return reference & ~UINT64_C(3);
}

#endif
