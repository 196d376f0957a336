#include "target/probe/blocks.h"

#include "target/probe/chosen_blocks.h"
#include "target/probe/names.h"
#include "target/probe/threads.h"
#include "wire/clock.h"

#include <sys/syscall.h>
#include <unistd.h>

static bool wants_blocks(const struct stream *stream)
{
    return stream->session && stream->session->record_flags.blocks;
}

/* Each byte has the same chance, so the recorder can weigh a block by its size alone. */
static bool is_chosen(struct stream *stream, uint64_t bytes, uint64_t sampling_bytes)
{
    if (!stream->chance)
        stream->chance = wire_monotonic_ns() ^ (uintptr_t)stream;
    uint64_t bits = stream->chance += UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ bits >> 32) * UINT64_C(0xd6e8feb86659fd93);
    bits = (bits ^ bits >> 32) * UINT64_C(0xd6e8feb86659fd93);
    return (bits >> 32) * sampling_bytes >> 32 < bytes + !bytes;
}

void judder_blocks_allocate(const char *type, const void *block, size_t bytes, const struct caller *caller)
{
    struct stream *stream = block ? judder_thread_stream() : NULL;
    if (!stream || !judder_stream_is_live(stream) || !wants_blocks(stream))
        return;
    stream->newest_block = block;
    uint64_t sampling_bytes = stream->session->record_flags.sampling_bytes;
    if (sampling_bytes && !is_chosen(stream, bytes, sampling_bytes))
        return;
    uint64_t ticks = wire_ordered_ticks(stream->use_counter);
    uint32_t name = type ? judder_name_of_text(stream->session, type) : 0;
    if (sampling_bytes)
        judder_chosen_blocks_add(name, block);
    struct wire_block body = {(uintptr_t)block, bytes,
                              judder_send_stack ? judder_send_stack(stream, caller) : 0};
    judder_stream_put(stream, WIRE_ALLOCATE, name, ticks, &body, sizeof body);
}

/* Frees are recorded while paused too, or their blocks would pass for leaks. */
static inline struct stream *stream_for_free(void)
{
    struct stream *stream = judder_own_stream ? judder_own_stream : judder_threads_borrow_stream();
    if (!stream || (judder_stream_is_live(stream), wants_blocks(stream)))
        return stream;
    judder_threads_give_back(stream);
    return NULL;
}

/* Returns the operation that reports the free, or 0 if none is due. */
static inline enum wire_operation start_free(struct stream *stream, uint32_t name, const void *block)
{
    bool is_newest = block == stream->newest_block;
    stream->newest_block = NULL;
    if (stream->session->record_flags.sampling_bytes && !judder_chosen_blocks_remove(name, block))
        return 0;
    return is_newest ? WIRE_FREE_AT_ONCE : WIRE_FREE;
}

static inline void put_free(struct stream *stream, enum wire_operation operation, uint32_t name,
                            uint64_t ticks, uintptr_t address)
{
    struct wire_free body = {address, stream->is_shared ? (uint64_t)syscall(SYS_gettid) : 0};
    if (stream->is_shared)
        judder_stream_put(stream, operation, name, ticks, &body, sizeof body);
    else
        judder_stream_put(stream, operation, name, ticks, &body, sizeof body.address);
}

void judder_blocks_free(const char *type, const void *block)
{
    struct stream *stream = block ? stream_for_free() : NULL;
    if (!stream)
        return;
    uint32_t name = type ? judder_name_of_text(stream->session, type) : 0;
    enum wire_operation operation = start_free(stream, name, block);
    if (operation)
        put_free(stream, operation, name, wire_ordered_ticks(stream->use_counter), (uintptr_t)block);
    judder_threads_give_back(stream);
}

void judder_blocks_free_all(const char *type)
{
    struct stream *stream = type ? stream_for_free() : NULL;
    if (!stream)
        return;
    put_free(stream, WIRE_FREE_ALL, judder_name_of_text(stream->session, type),
             wire_ordered_ticks(stream->use_counter), 0);
    judder_threads_give_back(stream);
}

/* The free is timed before the call, in which another thread may get the address, but only then is it known
 * to have happened. */
void *judder_blocks_reallocate(void *(*real_realloc)(void *, size_t), void *block, size_t bytes,
                               const struct caller *caller)
{
    struct stream *stream = block ? stream_for_free() : NULL;
    enum wire_operation operation = stream ? start_free(stream, 0, block) : 0;
    uint64_t address = (uintptr_t)block, ticks = operation ? wire_ordered_ticks(stream->use_counter) : 0;
    void *moved = real_realloc(block, bytes);
    if (operation && (moved || !bytes) && (judder_stream_is_live(stream), wants_blocks(stream)))
        put_free(stream, operation, 0, ticks, address);
    else if (operation && wants_blocks(stream) && stream->session->record_flags.sampling_bytes)
        judder_chosen_blocks_add(0, block);
    if (stream)
        judder_threads_give_back(stream);
    judder_blocks_allocate(NULL, moved, bytes, caller);
    return moved;
}
