/* Matches frees with their allocations, and writes both as the series "allocs". */
#ifndef JUDDER_RECORD_SOURCES_ALLOC_HEAPS_H
#define JUDDER_RECORD_SOURCES_ALLOC_HEAPS_H

#include "capture/write/series_writer.h"
#include "record/sources/alloc/block_table.h"
#include "record/sources/probe/traced_event.h"

/* The blocks of one type in one process. */
struct pool {
    const struct process *process;
    uint32_t label;
    struct block_table blocks;
    struct pool *next;
};

/* Zeroed but for the first four fields, it is ready. */
struct heaps {
    struct series_writer *writer;
    uint32_t series;
    uint64_t sampling_bytes;
    bool is_managed;    /* a runtime chooses the blocks, and its collector frees them */
    int64_t settled_ns; /* earlier rounds have covered the time before this */
    struct event unknown_frees;
};

struct pool *heaps_pool(struct process *process, uint32_t label);

/* Events come in the order of time. */
void heaps_apply(struct heaps *heaps, const struct traced_event *event);
void heaps_end_round(struct heaps *heaps, int64_t limit_ns);

/* Frees its pools. What they still hold has leaked if it exited. */
void heaps_end_process(struct heaps *heaps, struct process *process);

#endif
