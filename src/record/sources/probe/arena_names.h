/* Copies the arena's names into the capture, each when it is first used. */
#ifndef JUDDER_RECORD_SOURCES_PROBE_ARENA_NAMES_H
#define JUDDER_RECORD_SOURCES_PROBE_ARENA_NAMES_H

#include "capture/write/writer.h"
#include "wire/arena.h"

struct arena_names {
    struct wire_arena *arena;
    struct writer *writer;
    /* By id. An entry is a zone operation plus one, so that a batch needs one lookup and one test: ends have
     * an entry, while records and names not yet copied have 0. */
    uint32_t *operations;
    uint32_t *strings;
    uint16_t *short_operations; /* the same, where both the id and the entry have 16 bits */
};

void arena_names_start(struct arena_names *names, struct wire_arena *arena, struct writer *writer);
void arena_names_free(struct arena_names *names);

/* Both return 0 for an id that names nothing. */
uint32_t arena_names_site(struct arena_names *names, uint64_t id);
uint32_t arena_names_string(struct arena_names *names, uint64_t id);

/* Copies of what the arena holds, which are empty for an id that was never handed out. */
struct wire_name arena_names_get(const struct arena_names *names, uint64_t id);
size_t arena_names_copy(const struct arena_names *names, uint64_t id, char text[WIRE_MAX_NAME_BYTES + 1]);

#endif
