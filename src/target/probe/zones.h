/* Begins and ends zones, in one word each where that will do. */
#ifndef JUDDER_TARGET_PROBE_ZONES_H
#define JUDDER_TARGET_PROBE_ZONES_H

#include "target/probe/stream.h"
#include "wire/clock.h"

#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)

/* Each test is marked apart, so that the fast path takes no branch. */
static inline bool is_ready(const struct stream *stream, uint32_t generation)
{
    return LIKELY(generation == atomic_load_explicit(&judder_control->generation, memory_order_relaxed)) &&
           LIKELY(stream->used < stream->capacity);
}

/* Returns false when the time since the last event needs a whole record. Wherever it is interrupted, the
 * recorder has at least `stream->depth` zones open, which judder_stream_recover() needs. */
static inline bool put_word(struct stream *stream, uint32_t operation, uint64_t ticks, uint32_t depth)
{
    uint64_t elapsed = ticks - stream->last_ticks;
    if (UNLIKELY(elapsed >= WIRE_SHORT_LIMIT))
        return false;
    uint32_t used = stream->used;
    struct wire_chunk *chunk = stream->chunk;
    stream->last_ticks = ticks;
    stream->used = used + 1;
    chunk->words[used] = (uint32_t)elapsed << 16 | operation;
    stream->depth = depth;
    /* Pairs with the acquire in the recorder's walk along the chain. */
    atomic_store_explicit(&chunk->used, used + 1, memory_order_release);
    return true;
}

static inline bool try_short_begin(struct stream *stream, uint64_t name, uint64_t ticks)
{
    uint32_t depth = stream->depth;
    if (UNLIKELY(name >= WIRE_SHORT_LIMIT || depth >= WIRE_MAX_DEPTH))
        return false;
    stream->open_zones[depth] = (uint32_t)name;
    if (!put_word(stream, (uint32_t)name, ticks, depth))
        return false;
    atomic_signal_fence(memory_order_seq_cst);
    stream->depth = depth + 1;
    return true;
}

static inline bool try_short_end(struct stream *stream, uint64_t ticks)
{
    return LIKELY(stream->depth > stream->floor) &&
           put_word(stream, WIRE_SHORT_END, ticks, stream->depth - 1);
}

/* A zone that begins in a pause is not recorded, but its end must not close another. */
static inline void begin_unrecorded_zone(struct stream *stream)
{
    stream->floor = ++stream->depth;
}

/* The stream must be live. With `ticks` of 0, it begins now. */
static inline void begin_zone(struct stream *stream, uint32_t name, uint64_t ticks)
{
    if (UNLIKELY(!is_ready(stream, stream->generation) ||
                 !try_short_begin(stream, name, ticks ? ticks : wire_ticks(stream->use_counter))))
        judder_stream_begin_zone(stream, name, ticks);
}

static inline void end_zone(struct stream *stream, uint64_t ticks)
{
    if (LIKELY(is_ready(stream, stream->generation) && try_short_end(stream, ticks)))
        return;
    if (judder_stream_is_live(stream))
        judder_stream_end_zone(stream, WIRE_END, ticks);
    else
        stream->floor = stream->depth -= stream->depth > 0;
}

/* Only the preloaded copy of the probe has these two, and streams with `calls`. The caller holds the stream.
 */

/* Brings the open calls up to date for code whose stack pointer is at least this. */
__attribute__((weak, visibility("hidden"))) void judder_calls_settle(struct stream *stream,
                                                                     uintptr_t stack_pointer);

/* Returns false unless a call has to return before the program's innermost zone can end. */
__attribute__((weak, visibility("hidden"))) bool judder_calls_put_off_end(struct stream *stream);

#endif
