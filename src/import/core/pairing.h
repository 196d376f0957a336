/* Makes whole zones of begins and ends that come in any order and need not match. */
#ifndef JUDDER_IMPORT_CORE_PAIRING_H
#define JUDDER_IMPORT_CORE_PAIRING_H

#include "base/ordered_map.h"
#include "import/core/builder.h"
#include "import/core/input.h"
#include "import/core/sorter.h"

struct edge {
    /* 0 on a thread. Otherwise it belongs to an operation, whose spans nest among themselves, on a track
     * apart. It is a hash, so that a file cannot choose its place in a table. */
    uint64_t operation;
    uint32_t thread;
    uint32_t site; /* of a begin */
    uint32_t name; /* an end may have none */
    bool is_end;
    bool is_global; /* the operation may end in another process */
};

/* Set the first two and zero the rest. */
struct pairing {
    struct input *input;
    struct builder *builder;
    struct sorter edges;
    ARRAY(struct lane) threads;    /* by track */
    struct ordered_map operations; /* the lanes of those that are open, by operation and process */
    struct map global_processes;   /* by operation: the process of its global lane, plus 1 */
    ARRAY(struct track_pool) pools;
    struct map pool_numbers;
    ARRAY(struct waiting_end) waiting;
    int64_t now_ns;
};

/* `order` is the place in the file, from 1. */
void pairing_add(struct pairing *pairing, const struct edge *edge, int64_t time_ns, uint64_t order,
                 struct chars note);

/* Gives the zones to the builder, and frees. What never ends lasts to the builder's latest time. */
void pairing_finish(struct pairing *pairing);

#endif
