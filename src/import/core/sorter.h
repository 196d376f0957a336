/* Sorts any number of records in bounded memory: what does not fit goes to a temporary file in sorted runs.
 */
#ifndef JUDDER_IMPORT_CORE_SORTER_H
#define JUDDER_IMPORT_CORE_SORTER_H

#include "base/bytes.h"
#include "import/core/chars.h"

#include <stdio.h>

/* The earliest comes first, then the longest, then the lowest order. */
struct sort_key {
    int64_t time_ns, duration_ns;
    uint64_t order;
};

/* Zeroed, it is empty. */
struct sorter {
    size_t run_bytes; /* how much is sorted in memory; 0: the default */
    uint64_t count;
    int error;
    ARRAY(struct sort_item) items, spare;
    byte_array payloads;
    FILE *file;
    i64_array run_ends;
};

/* A record is a struct and a text, which together stay below 128 KiB. */
void sorter_add(struct sorter *sorter, struct sort_key key, const void *fields, size_t field_bytes,
                struct chars text);

/* The fields are aligned for 64 bits. The visitor returns whether to go on. */
typedef bool sorted_visitor(void *context, const struct sort_key *key, const void *fields, struct chars text);

/* Gives every record and empties the sorter. Fails if the temporary file did, now or before. */
int sorter_drain(struct sorter *sorter, sorted_visitor *visit, void *context);
void sorter_free(struct sorter *sorter);

#endif
