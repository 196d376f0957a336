/* The scripts that V8 has loaded: their files, and where their lines end. */
#ifndef JUDDER_RECORD_RUNTIMES_V8_SOURCES_H
#define JUDDER_RECORD_RUNTIMES_V8_SOURCES_H

#include "base/map.h"
#include "record/runtimes/v8/heap.h"

struct v8_source {
    uint64_t id; /* which its isolate gives no other script */
    char *file;
    bool is_system;
    bool has_lines;
    int32_t first_line;
    u32_array line_ends;
};

/* Zeroed, it is empty. */
struct v8_sources {
    ARRAY(struct v8_source *) all;
    struct map by_address;
    size_t bytes;
};

/* It lasts as long as the table. NULL if the object is no script. */
const struct v8_source *v8_sources_find(struct v8_sources *sources, struct v8_heap heap, uint64_t script);
void v8_sources_free(struct v8_sources *sources);

/* Gives 0 for a negative position, or if the text could not be read. */
uint32_t v8_source_line(const struct v8_source *source, int32_t position);

#endif
