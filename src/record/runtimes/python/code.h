/* What is known of one process's code objects. A program may free one and make another in its place, so each
 * is checked whenever it is met again. */
#ifndef JUDDER_RECORD_RUNTIMES_PYTHON_CODE_H
#define JUDDER_RECORD_RUNTIMES_PYTHON_CODE_H

#include "base/ordered_map.h"
#include "native/modules/script_places.h"
#include "record/runtimes/python/objects.h"

enum {
    CODE_SIGNS = 3
};

struct python_code {
    uint32_t serial; /* which no other gets */
    uint64_t address, name_object;
    char *name, *file;
    bool is_system;
    bool is_hidden; /* the interpreter's own glue */
    struct remote_extent bytecode;

    /* For code.c. */
    uint32_t first_line;
    byte_array lines;
    struct map places;                      /* by offset */
    uint64_t tuples[3];                     /* that hold its names and constants */
    address_array mentions;                 /* their items, once they are needed */
    struct remote_extent signs[CODE_SIGNS]; /* memory that stays the same while it lives */
    uint64_t signs_hash, checked_in;
};

/* Zeroed but for the first field, it is empty. */
struct python_codes {
    struct script_places *places;
    struct ordered_map by_address;
    uint32_t serials;
    uint64_t code_type, checks;
    size_t bytes;
};

/* Gives the code at each address, or NULL where there is none. They are valid until the next call. */
void python_codes_find(struct python_codes *codes, struct python_memory memory, const uint64_t *addresses,
                       size_t count, struct python_code **found);
void python_codes_free(struct python_codes *codes);

uint32_t python_code_place(struct python_codes *codes, struct python_code *code, unsigned minor,
                           uint64_t offset);

/* Whether the caller's source has the callee's name in it, or the callee itself. */
bool python_code_mentions(struct python_memory memory, struct python_code *caller,
                          const struct python_code *callee);

#endif
