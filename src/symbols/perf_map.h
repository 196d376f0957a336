/* The names that a JIT compiler appends to /tmp/perf-PID.map, as lines of "START SIZE name". */
#ifndef JUDDER_SYMBOLS_PERF_MAP_H
#define JUDDER_SYMBOLS_PERF_MAP_H

#include "base/intern.h"
#include "symbols/module.h"
#include "symbols/spans.h"

struct perf_map_entry {
    uint64_t start, end;
    uint32_t name;
};

/* Zeroed, it is empty. */
struct perf_map {
    ARRAY(struct perf_map_entry) entries; /* in the file's order */
    span_array index;                     /* of the first index.count entries */
    struct intern names;
    ino_t inode;
    off_t seen_bytes, parsed_bytes;
};

/* Reads what the module's process has added since the last call. */
void perf_map_refresh(struct perf_map *map, const struct module *module);

/* The latest name for an address, valid until the map is freed, or NULL. Sets `*start` with it. */
const char *perf_map_find(const struct perf_map *map, uint64_t address, uint64_t *start);

void perf_map_free(struct perf_map *map);

#endif
