/* Turns the program's calls into events. Zones have a fast path; everything else is a record. */
#include "target/probe/blocks.h"
#include "target/probe/names.h"
#include "target/probe/outlets.h"
#include "target/probe/process.h"
#include "target/probe/table.h"
#include "target/probe/threads.h"
#include "target/probe/zones.h"

static struct stream *zone_stream(void)
{
    return judder_zone_stream ? judder_zone_stream : judder_thread_stream();
}

/* Returns the stream if it is recording now. */
static struct stream *if_live(struct stream *stream)
{
    return stream && judder_stream_sync(stream) ? stream : NULL;
}

__attribute__((noinline)) static void begin_slowly(struct judder_site *site, const char *text, bool is_named)
{
    struct stream *stream = zone_stream();
    if (!stream)
        return;
    HOLD_STREAM(stream);
    bool is_live = judder_stream_is_live(stream);
    if (stream->calls)
        judder_calls_settle(stream, (uintptr_t)__builtin_dwarf_cfa());
    if (is_live)
        begin_zone(stream,
                   is_named ? judder_name_at_site(stream->session, site, text)
                            : judder_name_of_site(stream->session, site),
                   0);
    else if (stream->session)
        begin_unrecorded_zone(stream);
}

static void zone_begin(struct judder_site *site)
{
    struct stream *stream = judder_zone_stream;
    /* An id cached for another arena leaves high bits set here, which makes it too large for a word. */
    if (UNLIKELY(!stream) || UNLIKELY(!is_ready(stream, stream->plain_generation)) ||
        UNLIKELY(!try_short_begin(stream, __atomic_load_n(&site->cached, __ATOMIC_ACQUIRE) ^ stream->epoch,
                                  wire_ticks(true))))
        begin_slowly(site, NULL, false);
}

static void zone_begin_named(struct judder_site *site, const char *name)
{
    begin_slowly(site, name, true);
}

__attribute__((noinline)) static void end_slowly(void)
{
    struct stream *stream = zone_stream();
    if (!stream)
        return;
    HOLD_STREAM(stream);
    judder_stream_is_live(stream);
    if (stream->calls)
        judder_calls_settle(stream, (uintptr_t)__builtin_dwarf_cfa());
    if (!stream->calls || !judder_calls_put_off_end(stream))
        end_zone(stream, wire_ticks(stream->use_counter));
}

static void zone_end(void)
{
    struct stream *stream = judder_zone_stream;
    if (UNLIKELY(!stream) || UNLIKELY(!is_ready(stream, stream->plain_generation)) ||
        UNLIKELY(!try_short_end(stream, wire_ticks(true))))
        end_slowly();
}

static void write_now(struct stream *stream, enum wire_operation operation, uint32_t name, const void *body,
                      size_t body_bytes)
{
    judder_stream_write(stream, operation, name, wire_ticks(stream->use_counter), body, body_bytes, NULL, 0);
}

static _Atomic int32_t last_marker;

static int32_t marking_thread(void)
{
    return last_marker;
}

static void mark(uint32_t source, const char *name)
{
    struct stream *stream = if_live(judder_thread_stream());
    if (!stream)
        return;
    write_now(stream, WIRE_MARK, judder_name_of_text(stream->session, name), &(uint64_t){source},
              sizeof(uint64_t));
    if (stream->slot && !stream->fiber_serial)
        atomic_store_explicit(&last_marker, (int32_t)stream->slot->tid, memory_order_relaxed);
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
    .outlet_open = judder_outlet_open,
    .outlet_is_read = judder_outlet_is_read,
    .outlet_name = judder_outlet_name,
    .outlet_write = judder_outlet_write,
    .outlet_close = judder_outlet_close,
    .marking_thread = marking_thread,
};
