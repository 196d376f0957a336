/* Turns a stream's records into the capture's events, on the writer's thread. It trusts none of them. */
#ifndef JUDDER_RECORD_SOURCES_PROBE_DECODER_H
#define JUDDER_RECORD_SOURCES_PROBE_DECODER_H

#include "capture/write/writer_shard.h"
#include "record/runtimes/agent_reader.h"
#include "record/sources/calls/traced_calls.h"
#include "record/sources/probe/arena_names.h"
#include "record/sources/probe/async_spans.h"
#include "record/sources/probe/tracing.h"

struct stream_state {
    struct process *process;
    uint32_t track;
    uint64_t ticks;                /* of the last event */
    int64_t zones_ns;              /* of the last begin or end */
    int64_t edge_ns, next_edge_ns; /* of the last begin, end or mark, and the earliest for the next */
    struct wire_losses reported;
    int64_t reported_until_ns;
    uint64_t stray_ends;
    int64_t first_stray_ns, last_stray_ns;
    struct traced_stream traced;
    uint64_t record_count;      /* of those that were for the decoder */
    struct writer_shard *shard; /* while one reads the stream */
    byte_array waiting;         /* the records that it has left for the decoder */
};

/* What concerns a whole process waits until all its streams have been read, to be applied in order. */
struct process_event {
    enum wire_operation operation;
    int64_t time_ns;
    size_t arrival;
    struct stream_state *stream;
    uint32_t name;
    uint64_t id;
};

struct decoder {
    struct writer *writer;
    const struct timebase *timebase;
    uint64_t until_ticks; /* at most the timebase's limit */
    struct process_tracks *processes;
    struct arena_names names;
    struct tracing *tracing; /* any of these four may be NULL */
    struct graphics *graphics;
    struct traced_calls *calls;
    struct agent_reader *agent;
    ARRAY(struct process_event) process_events;
};

enum decoded {
    DECODED_ALL,
    DECODED_UP_TO_LIMIT, /* the rest is later than `until_ticks` */
    DECODED_PART,        /* more may be due */
    DECODED_GARBAGE,
};

/* An event, but for its body. */
struct incoming {
    enum wire_operation operation;
    uint32_t name;
    uint64_t ticks;
    int64_t time_ns;
    uint32_t zone_site; /* the innermost zone around a note that has no name */
    uint32_t body_bytes;
};

union incoming_body {
    uint64_t number;
    struct wire_gap gap;
    struct wire_text text;
    struct wire_span span;
};

/* A copy, which the program cannot change. What the record lacks is 0. */
static inline union incoming_body incoming_body(const struct incoming *in, const void *body)
{
    union incoming_body copy = {.gap.zones_kept = 0}; /* the largest member */
    memcpy(&copy, body, MIN(in->body_bytes, sizeof copy));
    return copy;
}

static inline bool incoming_is_traced(const struct incoming *in)
{
    return in->operation >= WIRE_STACK && in->operation <= WIRE_LOCK_RELEASE;
}

/* The body may lie in shared memory. Returns false for garbage. */
bool decoder_take_record(struct decoder *decoder, struct stream_state *stream, const struct incoming *in,
                         const void *body);

/* Whether a moment is due. One from the future is garbage, and would hold up its stream for good. */
enum decoded decoder_judge_time(const struct decoder *decoder, uint64_t ticks);

/* Whether a thread could have made this many events since the recording began. */
bool decoder_is_possible_count(const struct decoder *decoder, uint64_t events);

/* Reports whatever part of `losses` is new, as having lasted until `time_ns`. Returns false for garbage. */
bool decoder_report_losses(struct decoder *decoder, struct stream_state *stream, struct wire_losses losses,
                           int64_t time_ns);

void decoder_count_stray_end(struct stream_state *stream, int64_t time_ns);
void decoder_report_stray_ends(struct decoder *decoder, struct stream_state *stream);

#endif
