/* Turns the entries and exits of instrumented functions into zones, also those of signal handlers. */
#include "target/calls/open_calls.h"
#include "target/preload/address_cache.h"
#include "target/preload/frame_rules.h"
#include "target/preload/places.h"
#include "target/preload/services.h"
#include "target/probe/pages.h"
#include "target/probe/threads.h"

#include <errno.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    ORIGIN_CACHE_BITS = 18,
    FIRST_CAPACITY = 1024,
    WORD = sizeof(uintptr_t),
};

/* What is known of an origin: this bit, the function's name in the rest of the high half, and a frame rule.
 */
#define IN_OWN_CODE (UINT64_C(1) << 63)
ADDRESS_CACHE(origins, ORIGIN_CACHE_BITS);

/* Calls that arrive meanwhile are our own, of a libc function that the program has replaced. */
static HOOK_THREAD_LOCAL volatile bool is_preparing;

struct preparation {
    uint64_t callers_signals;
    int callers_errno;
};

static struct preparation start_preparing(void)
{
    struct preparation preparation = {.callers_errno = errno};
    syscall(SYS_rt_sigprocmask, SIG_BLOCK, &(uint64_t){UINT64_MAX}, &preparation.callers_signals,
            sizeof(uint64_t));
    is_preparing = true;
    return preparation;
}

static void finish_preparing(struct preparation preparation)
{
    is_preparing = false;
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &preparation.callers_signals, NULL, sizeof(uint64_t));
    errno = preparation.callers_errno;
}

static bool wants_calls(const struct stream *stream)
{
    return stream->session && stream->session->record_flags.call_depth;
}

/* Returns NULL unless calls are being recorded, if only in a pause. */
static struct stream *prepared_stream(void)
{
    struct stream *stream = judder_zone_stream;
    if (is_preparing || judder_hooks_table() != &judder_own_table || !judder_control->gate ||
        judder_thread_is_exiting())
        return NULL;
    if (!stream || !stream->calls) {
        struct preparation preparation = start_preparing();
        judder_process_gate();
        stream = stream ? stream : judder_thread_stream();
        if (stream && !stream->calls)
            stream->calls = judder_pages_map(sizeof *stream->calls);
        finish_preparing(preparation);
        if (stream && !stream->calls)
            judder_process_count_loss();
    }
    if (stream && !stream->held_at)
        judder_stream_is_live(stream);
    return stream && stream->calls && wants_calls(stream) ? stream : NULL;
}

static inline uint64_t origin_of(const struct stream *stream, uintptr_t function, uintptr_t return_address)
{
    /* Compilers merge equal code, so one hook may enter several functions. */
    return return_address ^ (function << 32 | function >> 32) ^ epoch_salt(stream->epoch);
}

static uint64_t learn_origin(const struct session *session, uint64_t origin, uintptr_t function,
                             uintptr_t return_address)
{
    struct preparation preparation = start_preparing();
    uint64_t place = place_of(session, function);
    (void)VIEW_ITEM(session->view, is_unwanted, place); /* so that is_wanted() need not map it */
    uint64_t facts = (function_start_at(return_address) == function ? IN_OWN_CODE : 0) |
                     (place ? place : WIRE_OVERFLOW_NAME) << 32 | frame_rule_at(return_address);
    cache_put(&origins, origin, facts);
    finish_preparing(preparation);
    return facts;
}

static inline uint32_t name_in(uint64_t facts)
{
    return (uint32_t)((facts & ~IN_OWN_CODE) >> 32);
}

static inline void find_frame(struct call *entry, uint64_t facts, uintptr_t stack_pointer,
                              uintptr_t frame_pointer)
{
    uint32_t rule = (uint32_t)facts;
    entry->is_in_own_code = facts & IN_OWN_CODE;
    entry->is_guessed = (rule & RULE_KIND_MASK) > FRAME_BY_FRAME_POINTER;
    entry->frame = UNLIKELY(entry->is_guessed)
                       ? stack_pointer + WORD
                       : (rule & FRAME_BY_FRAME_POINTER ? frame_pointer : stack_pointer) +
                             (uintptr_t)(rule >> RULE_SIZE_SHIFT) * WORD;
}

static inline bool is_wanted(const struct stream *stream, uint32_t name)
{
    const struct session *session = stream->session;
    if (UNLIKELY(!session) || UNLIKELY(stream->call_count >= session->record_flags.call_depth))
        return false;
    const _Atomic uint8_t *is_unwanted = VIEW_MAPPED_ITEM(session->view, is_unwanted, name);
    return UNLIKELY(!is_unwanted) || LIKELY(!atomic_load_explicit(is_unwanted, memory_order_relaxed));
}

/* The old array stays mapped, for the hook that a signal handler may have interrupted. */
static bool make_room_for_call(struct stream *stream)
{
    if (stream->call_count < stream->call_capacity)
        return true;
    uint32_t capacity = stream->call_capacity ? 4 * stream->call_capacity : FIRST_CAPACITY;
    struct call *open = judder_pages_map((capacity + 1) * sizeof *open);
    if (!open)
        return false;
    *open++ = NO_CALL;
    for (uint32_t at = 0; at < stream->call_count; at++)
        open[at] = stream->open_calls[at];
    stream->open_calls = open;
    stream->call_capacity = capacity;
    return true;
}

static void count_lost(const struct stream *stream, uint64_t events)
{
    if (stream->session)
        stream->session->arena->header.dropped_without_slot += events;
}

static void apply(struct stream *stream, const struct call_event *event, bool is_now)
{
    if (!event->name) {
        calls_take_exit(stream, &event->call, event->ticks);
        return;
    }
    calls_end_those_left(stream, &event->call, is_now, event->ticks);
    bool is_live = judder_stream_is_live(stream);
    if (!wants_calls(stream) || !make_room_for_call(stream)) {
        count_lost(stream, 1);
        return;
    }
    bool is_zone = is_live && is_wanted(stream, event->name);
    list_call(stream, event->call, is_zone);
    if (is_zone)
        begin_zone(stream, event->name, event->ticks);
}

static void apply_waiting(struct stream *stream)
{
    uint32_t done = 0, count = stream->waiting_count;
    if (!count)
        return;
    const struct call_event *waiting = stream->calls->waiting;
    do {
        for (; done < count && done < WAITING_EVENTS; done++)
            apply(stream, &waiting[done], false);
    } while (!atomic_compare_exchange_strong(&stream->waiting_count, &count, 0));
    count_lost(stream, count - done);
}

void judder_calls_settle(struct stream *stream, uintptr_t stack_pointer)
{
    apply_waiting(stream);
    calls_end_those_below(stream, stack_pointer);
}

/* Whatever interrupts the holder runs deeper on the stack. Anything else has jumped out of it. */
static bool has_interrupted_holder(struct stream *stream, const struct call_event *event)
{
    struct calls *calls = stream->calls;
    if (height_of(calls, event->call.frame) >= height_of(calls, stream->held_at))
        calls_find_signal_stack(calls);
    if (height_of(calls, event->call.frame) < height_of(calls, stream->held_at))
        return true;
    judder_stream_recover(stream, event->ticks);
    return false;
}

static void put_off(struct stream *stream, const struct call_event *event)
{
    struct call_event *waiting = stream->calls->waiting;
    if (!waiting) {
        struct preparation preparation = start_preparing();
        waiting = judder_pages_map_once(&stream->calls->waiting, WAITING_EVENTS * sizeof *waiting);
        finish_preparing(preparation);
    }
    if (!waiting) {
        count_lost(stream, 1);
        return;
    }
    uint32_t at = stream->waiting_count++;
    if (at < WAITING_EVENTS)
        waiting[at] = *event;
}

static void take_slowly(struct stream *stream, struct call_event event, uintptr_t stack_pointer)
{
    event.ticks = wire_ticks(stream->use_counter);
    if (stream->held_at && has_interrupted_holder(stream, &event)) {
        put_off(stream, &event);
        return;
    }
    HOLD_FREE_STREAM(stream, stack_pointer);
    apply_waiting(stream);
    apply(stream, &event, true);
}

__attribute__((noinline)) static void enter_slowly(uintptr_t function, uintptr_t call_site,
                                                   uintptr_t return_address, uintptr_t stack_pointer,
                                                   uintptr_t frame_pointer)
{
    struct stream *stream = prepared_stream();
    const struct session *session = stream ? stream->session : NULL;
    if (!session)
        return;
    struct call entry = {function, .call_site = call_site,
                         .origin = origin_of(stream, function, return_address)};
    uint64_t facts = cache_get(&origins, entry.origin);
    facts = facts ? facts : learn_origin(session, entry.origin, function, return_address);
    find_frame(&entry, facts, stack_pointer, frame_pointer);
    take_slowly(stream, (struct call_event){entry, .name = name_in(facts)}, stack_pointer);
}

__attribute__((noinline)) static void exit_slowly(uintptr_t function, uintptr_t call_site, uintptr_t frame,
                                                  uintptr_t stack_pointer)
{
    struct stream *stream = prepared_stream();
    if (stream)
        take_slowly(stream, (struct call_event){.call = {function, frame, .call_site = call_site}},
                    stack_pointer);
}

static inline bool is_free(const struct stream *stream)
{
    return LIKELY(stream) &&
           LIKELY(stream->generation ==
                  atomic_load_explicit(&judder_control->generation, memory_order_relaxed)) &&
           LIKELY(!(stream->held_at | atomic_load_explicit(&stream->waiting_count, memory_order_relaxed)));
}

static inline bool try_enter(struct stream *stream, struct call entry, uint32_t name, uintptr_t stack_pointer)
{
    if (UNLIKELY(!is_wanted(stream, name))) {
        HOLD_FREE_STREAM(stream, stack_pointer);
        list_call(stream, entry, false);
        return true;
    }
    if (UNLIKELY(!stream->use_counter))
        return false;
    uint64_t ticks = wire_ticks(true);
    HOLD_FREE_STREAM(stream, stack_pointer);
    list_call(stream, entry, true);
    if (LIKELY(is_ready(stream, stream->generation)) && LIKELY(try_short_begin(stream, name, ticks)))
        return true;
    forget_innermost_call(stream);
    return false;
}

/* Both hooks read the clock before they hold the stream. A handler that comes in between leaves the open
 * calls as it found them, and one that has to wait is later than the event that it waits for. */
void judder_hooks_enter(uintptr_t function, uintptr_t call_site, uintptr_t return_address,
                        uintptr_t stack_pointer, uintptr_t frame_pointer)
{
    struct stream *stream = judder_zone_stream;
    if (is_free(stream) && LIKELY(stream->call_count < stream->call_capacity)) {
        struct call entry = {function, .call_site = call_site,
                             .origin = origin_of(stream, function, return_address)};
        uint64_t facts = cache_get(&origins, entry.origin);
        find_frame(&entry, facts, stack_pointer, frame_pointer);
        if (LIKELY(facts) && LIKELY(!entry.is_guessed) &&
            LIKELY(plainly_nests(stream, stream->open_calls + stream->call_count - 1, entry)) &&
            LIKELY(try_enter(stream, entry, name_in(facts), stack_pointer)))
            return;
    }
    enter_slowly(function, call_site, return_address, stack_pointer, frame_pointer);
}

static inline bool try_exit(struct stream *stream, const struct call *call, uintptr_t stack_pointer)
{
    if (UNLIKELY(!call->is_zone)) {
        forget_innermost_call(stream);
        return true;
    }
    if (UNLIKELY(call->ends_due) || UNLIKELY(stream->depth != call->depth + 1) ||
        UNLIKELY(!stream->use_counter))
        return false;
    uint64_t ticks = wire_ticks(true);
    HOLD_FREE_STREAM(stream, stack_pointer);
    if (UNLIKELY(!is_ready(stream, stream->generation)) || UNLIKELY(!try_short_end(stream, ticks)))
        return false;
    forget_innermost_call(stream);
    return true;
}

void judder_hooks_exit(uintptr_t function, uintptr_t call_site, uintptr_t return_address,
                       uintptr_t stack_pointer)
{
    /* After a tail call of the hook, the function's frame is gone already. */
    uintptr_t frame = stack_pointer + (return_address != call_site);
    struct stream *stream = judder_zone_stream;
    if (is_free(stream) && LIKELY(stream->call_count)) {
        const struct call *call = stream->open_calls + stream->call_count - 1;
        if (LIKELY(call->function == function) && LIKELY(call->frame >= frame) &&
            LIKELY(try_exit(stream, call, stack_pointer)))
            return;
    }
    exit_slowly(function, call_site, frame, stack_pointer);
}
