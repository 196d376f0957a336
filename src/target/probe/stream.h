/* The writing end of one thread's or fiber's events. One thread uses it at a time. */
#ifndef JUDDER_TARGET_PROBE_STREAM_H
#define JUDDER_TARGET_PROBE_STREAM_H

#include "target/probe/process.h"

#include <string.h>

struct stream {
    /* All that a zone touches, in one cache line. */
    struct wire_chunk *chunk;
    uint32_t used, capacity;
    uint64_t last_ticks;
    uint64_t epoch;
    uint32_t generation;       /* equals the control page's only while a fast path is allowed */
    uint32_t plain_generation; /* likewise, and only with the counter and without calls among the zones */
    uint32_t depth;
    uint32_t floor; /* this many outer zones are open in the program but not in the recording */
    bool use_counter;
    uint32_t call_count;
    uintptr_t held_at; /* the frame of the function that is changing the stream, or 0 */

    /* The hooks alone use these four. */
    struct call *open_calls;
    struct calls *calls;
    uint32_t call_capacity;
    _Atomic uint32_t waiting_count; /* of the events in `calls`, and those that found no room there */

    struct session *session;
    struct wire_slot *slot;
    uint32_t chunk_number;
    bool lacks_memory; /* the last search found a free chunk that could not be mapped */
    uint64_t chunk_taken_ticks;
    _Atomic uint64_t
        pause_ticks; /* the first pause that this stream has not reported, set by the pausing thread */
    bool is_dropping;
    bool has_failed;            /* the last search for a chunk found none */
    uint32_t zones_kept;        /* while dropping: the depth to which the recorder's stack is still right */
    uint32_t returns_seen;      /* while dropping: the arena's count when the search last failed */
    uint64_t lost_resume_ticks; /* of a resume that was dropped, or 0 */
    uint32_t lost_resume_generation; /* any later pause makes it void */

    const void *newest_block; /* if the thread has not freed any since */
    uint64_t chance;          /* the state of a random generator */

    struct stack_memory *stacks; /* the hooks alone use it */
    uint64_t stack_serial;       /* changes whenever the recorder has yet to be told of any stack */

    bool is_shared;
    _Atomic bool is_borrowed;
    uint64_t fiber_serial; /* 0 for a thread */
    struct stream *next_made, *next_unused;
    unsigned exit_rounds;
    char given_name[256];
    uint32_t open_zones[WIRE_MAX_DEPTH]; /* names, for restating after a gap */
};

struct stream_hold {
    struct stream *stream;
    uintptr_t before;
};

static inline struct stream_hold judder_stream_hold(struct stream *stream, uintptr_t before, uintptr_t frame)
{
    stream->held_at = before ? before : frame;
    atomic_signal_fence(memory_order_seq_cst);
    return (struct stream_hold){stream, before};
}

static inline void judder_stream_let_go(const struct stream_hold *hold)
{
    atomic_signal_fence(memory_order_seq_cst);
    hold->stream->held_at = hold->before;
}

/* To the end of the block, the calls of an instrumented signal handler wait their turn. */
#define HOLD_STREAM(stream) HOLD_STREAM_AT(stream, (stream)->held_at, (uintptr_t)__builtin_dwarf_cfa())
#define HOLD_FREE_STREAM(stream, frame) HOLD_STREAM_AT(stream, 0, frame)
#define HOLD_STREAM_AT(stream, before, frame)                                        \
    __attribute__((cleanup(judder_stream_let_go), unused)) struct stream_hold hold = \
        judder_stream_hold(stream, before, frame)

/* Every slow path starts here. Returns whether the process is being recorded and is not paused. */
bool judder_stream_sync(struct stream *stream);

/* The same, but quick while nothing has changed. */
static inline bool judder_stream_is_live(struct stream *stream)
{
    return stream->generation == atomic_load_explicit(&judder_control->generation, memory_order_relaxed) ||
           judder_stream_sync(stream);
}

/* The rest need the session that judder_stream_sync() found. They leave errno alone. */

/* Writes a record that has a body and perhaps a text after it, or counts it as dropped. */
bool judder_stream_write(struct stream *stream, enum wire_operation operation, uint32_t name, uint64_t ticks,
                         const void *body, size_t body_bytes, const char *text, size_t text_bytes);

/* The same without a text, and quick where `body_bytes` is a constant. It must be a multiple of four. */
static inline bool judder_stream_put(struct stream *stream, enum wire_operation operation, uint32_t name,
                                     uint64_t ticks, const void *body, size_t body_bytes)
{
    HOLD_STREAM(stream);
    uint32_t words = (uint32_t)((sizeof(struct wire_record) + body_bytes) / 4);
    if (!stream->generation || stream->capacity - stream->used < words)
        return judder_stream_write(stream, operation, name, ticks, body, body_bytes, NULL, 0);
    char *at = (char *)&stream->chunk->words[stream->used];
    memcpy(at, &(struct wire_record){words << 16 | operation, name, ticks}, sizeof(struct wire_record));
    memcpy(at + sizeof(struct wire_record), body, body_bytes);
    stream->last_ticks = ticks;
    /* Pairs with the acquire in the recorder's walk along the chain. */
    atomic_store_explicit(&stream->chunk->used, stream->used += words, memory_order_release);
    return true;
}

/* With `ticks` of 0, it begins as soon as there is room for it. */
void judder_stream_begin_zone(struct stream *stream, uint32_t name, uint64_t ticks);
void judder_stream_end_zone(struct stream *stream, enum wire_operation operation, uint64_t ticks);

/* Goes on after a signal handler has jumped out of a change to the stream. */
void judder_stream_recover(struct stream *stream, uint64_t ticks);

/* Tells the recorder the given name, and for the calling thread's own stream the system's. */
void judder_stream_publish_names(struct stream *stream);

void judder_stream_close(struct stream *stream);

#endif
