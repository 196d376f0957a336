/* Takes the allocations and lock waits of all streams, and applies them in the order of their times. */
#ifndef JUDDER_RECORD_SOURCES_PROBE_TRACING_H
#define JUDDER_RECORD_SOURCES_PROBE_TRACING_H

#include "record/process_tracks.h"
#include "record/sources/probe/arena_names.h"
#include "record/timebase.h"

struct tracing;

/* What it keeps for one stream. Zeroed but for the first two fields, it is ready. */
struct traced_stream {
    struct process *process;
    uint32_t track;   /* 0 for a shared stream */
    uint32_t *stacks; /* by slot; the stream's owner frees it */
    struct pool *latest_pool;
    uint32_t latest_type;
};

/* Adds the series that the flags ask for. */
struct tracing *tracing_open(struct wire_wishes record_flags, struct sampled *sampled,
                             const struct arena_names *names, const struct timebase *timebase);

/* Each of the rest takes NULL. */

/* Takes a record from WIRE_STACK to WIRE_LOCK_RELEASE, whose body lies in shared memory. Returns false for
 * garbage. */
bool tracing_take(struct tracing *tracing, struct traced_stream *stream, struct wire_record record,
                  int64_t time_ns, const void *body, size_t body_bytes);

/* Call the first whenever all streams have been read up to one time, and the second at the timebase's limit.
 */
void tracing_apply(struct tracing *tracing);
void tracing_end_round(struct tracing *tracing);
void tracing_end_process(struct tracing *tracing, struct process *process);
void tracing_close(struct tracing *tracing);

#endif
