/* The instrumented calls that are open on a thread or fiber, and how they nest with the program's own zones.
 *
 * longjmp() reports no exits, and nor do exceptions under clang. So each call keeps its place on the stack,
 * and ends when a later event shows that place to be gone. */
#ifndef JUDDER_TARGET_CALLS_OPEN_CALLS_H
#define JUDDER_TARGET_CALLS_OPEN_CALLS_H

#include "target/probe/zones.h"

enum {
    WAITING_EVENTS = 16384,
    SMALLEST_PAGE_BYTES = 4096,
};

/* An entry or an exit. */
struct call {
    uintptr_t function;
    /* Of an entry, the stack pointer of the real caller, which inlined calls share with their host. Of an
     * exit, the least that its entry's can be. */
    uintptr_t frame;
    uintptr_t call_site; /* the return address, which is stored just below `frame` */
    uint64_t origin;     /* tells the hooks in the code apart */
    bool is_guessed;     /* the code has no unwind tables, so the true frame may lie higher */
    bool is_in_own_code; /* rather than inlined into another function */

    /* While it is open. */
    bool is_zone;
    uint8_t ends_due; /* the program has ended this many of its zones just around the call */
    uint32_t depth;   /* of the zones around it */
};

struct call_event {
    struct call call;
    uint32_t name; /* 0 for an exit */
    uint64_t ticks;
};

struct calls {
    uintptr_t signal_stack, signal_stack_bytes;
    void *_Atomic waiting; /* WAITING_EVENTS events from signal handlers, while the stream was held */
};

/* Orders frames by age: an alternate signal stack counts as deeper than any other. */
static inline uintptr_t height_of(const struct calls *calls, uintptr_t frame)
{
    return frame - calls->signal_stack < calls->signal_stack_bytes ? frame - calls->signal_stack : frame;
}

/* Call it before acting on an order that a new or a former signal stack could have upset. */
void calls_find_signal_stack(struct calls *calls);

/* Reads only near our own frame, since a far one may be that of a coroutine whose stack is unmapped. */
static inline bool is_overwritten(const struct call *call, uintptr_t deeper_frame)
{
    return call->frame - deeper_frame < SMALLEST_PAGE_BYTES && !call->is_guessed &&
           ((const uintptr_t *)call->frame)[-1] != call->call_site;
}

/* Stands before the first open call, so that there always is an innermost. */
#define NO_CALL ((struct call){.frame = UINTPTR_MAX})

/* True for nearly every entry that shows no open call to be over. */
static inline bool plainly_nests(const struct stream *stream, const struct call *innermost, struct call entry)
{
    if (innermost->frame != entry.frame)
        return LIKELY(innermost->frame - entry.frame < SMALLEST_PAGE_BYTES)
                   ? LIKELY(!is_overwritten(innermost, entry.frame))
                   : innermost->frame == UINTPTR_MAX ||
                         (innermost->frame > entry.frame && !stream->calls->signal_stack_bytes);
    if (UNLIKELY(entry.is_in_own_code) || UNLIKELY(innermost->call_site != entry.call_site))
        return false;
    for (const struct call *call = innermost; call->frame == entry.frame; call--)
        if (UNLIKELY(call->origin == entry.origin))
            return false;
    return true;
}

/* There must be room for it. */
static inline void list_call(struct stream *stream, struct call entry, bool is_zone)
{
    uint32_t count = stream->call_count;
    stream->open_calls[count] = (struct call){entry.function,
                                              entry.frame,
                                              entry.call_site,
                                              entry.origin,
                                              .is_guessed = entry.is_guessed,
                                              .is_zone = is_zone,
                                              .depth = stream->depth};
    atomic_signal_fence(memory_order_seq_cst);
    stream->call_count = count + 1;
}

/* A call is listed for as long as its zone may be open, wherever a signal handler jumps out. */
static inline void forget_innermost_call(struct stream *stream)
{
    atomic_signal_fence(memory_order_seq_cst);
    stream->call_count -= stream->call_count > 0; /* the recording may have ended meanwhile */
}

/* The caller of the rest holds the stream. Events that waited are not `is_now`: the stack has changed since.
 */

void calls_end_those_left(struct stream *stream, const struct call *entry, bool is_now, uint64_t ticks);
void calls_end_those_below(struct stream *stream, uintptr_t stack_pointer);

/* Ends the call, and any inside it. An exit without an entry does nothing. */
void calls_take_exit(struct stream *stream, const struct call *exit, uint64_t ticks);

#endif
