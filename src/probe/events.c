/* Turns the program's calls into events. Zones have a fast path; everything else is a record. */
#include "probe/blocks.h"
#include "probe/names.h"
#include "probe/process.h"
#include "probe/table.h"
#include "probe/threads.h"
#include "wire/clock.h"

#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)

static struct stream *zone_stream(void)
{
    return judder_zone_stream ? judder_zone_stream : judder_thread_stream();
}

/* Returns the stream if it is recording now. */
static struct stream *if_live(struct stream *stream)
{
    return stream && judder_stream_sync(stream) ? stream : NULL;
}

/* Each test is marked apart, so that the fast path takes no branch. */
static inline bool is_ready(const struct stream *stream, bool use_counter)
{
    return LIKELY(stream) &&
           LIKELY(stream->generations[use_counter] ==
                  atomic_load_explicit(&judder_control->generation, memory_order_relaxed)) &&
           LIKELY(stream->used < stream->capacity);
}

/* Returns false when the time since the last event needs a whole record. */
static inline bool put_word(struct stream *stream, uint32_t operation, uint64_t ticks)
{
    uint64_t elapsed = ticks - stream->last_ticks;
    if (UNLIKELY(elapsed >= WIRE_SHORT_LIMIT))
        return false;
    uint32_t used = stream->used;
    struct wire_chunk *chunk = stream->chunk;
    stream->last_ticks = ticks;
    stream->used = used + 1;
    chunk->words[used] = (uint32_t)elapsed << 16 | operation;
    /* Pairs with the acquire in the recorder's walk along the chain. */
    atomic_store_explicit(&chunk->used, used + 1, memory_order_release);
    return true;
}

/* A zone that begins in a pause is not recorded, but its end must not close another. */
static struct stream *stream_for_begin(void)
{
    struct stream *stream = zone_stream();
    if (!stream || judder_stream_sync(stream))
        return stream;
    if (stream->session)
        stream->floor = ++stream->depth;
    return NULL;
}

static inline bool try_short_begin(struct stream *stream, uint64_t name, bool use_counter)
{
    uint32_t depth = stream->depth;
    if (UNLIKELY(name >= WIRE_SHORT_LIMIT || depth >= WIRE_MAX_DEPTH))
        return false;
    stream->open_zones[depth] = (uint32_t)name;
    if (!put_word(stream, (uint32_t)name, wire_ticks(use_counter)))
        return false;
    stream->depth = depth + 1;
    return true;
}

static void begin_with_name(struct stream *stream, uint32_t name)
{
    if (!is_ready(stream, stream->use_counter) || !try_short_begin(stream, name, stream->use_counter))
        judder_stream_begin_zone(stream, name);
}

__attribute__((noinline)) static void begin_slowly(struct judder_site *site)
{
    struct stream *stream = stream_for_begin();
    if (stream)
        begin_with_name(stream, judder_name_of_site(stream->session, site));
}

static void zone_begin(struct judder_site *site)
{
    struct stream *stream = judder_zone_stream;
    /* An id cached for another arena leaves high bits set here, which makes it too large for a word. */
    if (UNLIKELY(
            !is_ready(stream, true) ||
            !try_short_begin(stream, __atomic_load_n(&site->cached, __ATOMIC_ACQUIRE) ^ stream->epoch, true)))
        begin_slowly(site);
}

static void zone_begin_named(struct judder_site *site, const char *name)
{
    struct stream *stream = stream_for_begin();
    if (stream)
        begin_with_name(stream, judder_name_at_site(stream->session, site, name));
}

static inline bool try_short_end(struct stream *stream, bool use_counter)
{
    uint32_t depth = stream->depth;
    if (UNLIKELY(depth <= stream->floor) || !put_word(stream, WIRE_SHORT_END, wire_ticks(use_counter)))
        return false;
    stream->depth = depth - 1;
    return true;
}

__attribute__((noinline)) static void end_slowly(void)
{
    struct stream *stream = zone_stream();
    if (!stream)
        return;
    if (!judder_stream_sync(stream))
        stream->floor = stream->depth -= stream->depth > 0;
    else if (!is_ready(stream, stream->use_counter) || !try_short_end(stream, stream->use_counter))
        judder_stream_end_zone(stream, wire_ticks(stream->use_counter));
}

static void zone_end(void)
{
    struct stream *stream = judder_zone_stream;
    if (UNLIKELY(!is_ready(stream, true) || !try_short_end(stream, true)))
        end_slowly();
}

static void write_now(struct stream *stream, enum wire_operation operation, uint32_t name, const void *body,
                      size_t body_bytes)
{
    judder_stream_write(stream, operation, name, wire_ticks(stream->use_counter), body, body_bytes, NULL, 0);
}

static void mark(uint32_t source, const char *name)
{
    struct stream *stream = if_live(judder_thread_stream());
    if (stream)
        write_now(stream, WIRE_MARK, judder_name_of_text(stream->session, name), &(uint64_t){source},
                  sizeof(uint64_t));
}

/* What is attached to a zone that is not in the recording has nowhere to go. */
static struct stream *stream_with_zone(void)
{
    struct stream *stream = if_live(zone_stream());
    return stream && stream->depth > stream->floor && stream->depth <= WIRE_MAX_DEPTH ? stream : NULL;
}

static void number(uint32_t operation, const char *name, uint64_t bits)
{
    struct stream *stream = name ? if_live(judder_thread_stream()) : stream_with_zone();
    if (stream)
        write_now(stream, operation, judder_name_of_text(stream->session, name), &bits, sizeof bits);
}

static void text(uint32_t operation, uint32_t level, const char *characters)
{
    struct stream *stream = operation == WIRE_MESSAGE ? if_live(judder_thread_stream()) : stream_with_zone();
    if (!stream)
        return;
    struct wire_text body = {level, judder_text_length(characters, WIRE_MAX_TEXT_BYTES)};
    judder_stream_write(stream, operation, 0, wire_ticks(stream->use_counter), &body, sizeof body, characters,
                        body.length);
}

static void span(struct judder_site *site, const char *track, const char *name, uint64_t start_ns,
                 uint64_t end_ns)
{
    struct stream *stream = if_live(judder_thread_stream());
    if (!stream)
        return;
    struct wire_span body = {start_ns, end_ns, judder_name_of_text(stream->session, track)};
    write_now(stream, WIRE_SPAN, judder_name_at_site(stream->session, site, name), &body, sizeof body);
}

static void async(uint32_t operation, struct judder_site *site, const char *name, uint64_t id)
{
    struct stream *stream = if_live(judder_thread_stream());
    if (stream)
        write_now(stream, operation,
                  site ? judder_name_at_site(stream->session, site, name)
                       : judder_name_of_text(stream->session, name),
                  &id, sizeof id);
}

const struct probe_table judder_own_table = {
    .size = sizeof(struct probe_table),
    .gate = judder_process_gate,
    .zone_begin = zone_begin,
    .zone_end = zone_end,
    .zone_begin_named = zone_begin_named,
    .mark = mark,
    .number = number,
    .text = text,
    .span = span,
    .async = async,
    .set_paused = judder_threads_set_paused,
    .thread_name = judder_threads_set_name,
    .fiber_create = judder_threads_create_fiber,
    .fiber_switch = judder_threads_switch_fiber,
    .fiber_destroy = judder_threads_destroy_fiber,
    .allocate = judder_blocks_allocate,
    .free = judder_blocks_free,
    .free_all = judder_blocks_free_all,
    .reallocate = judder_blocks_reallocate,
};
