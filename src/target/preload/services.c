#include "target/preload/services.h"

#include "target/preload/places.h"
#include "target/probe/blocks.h"
#include "target/probe/threads.h"
#include "wire/clock.h"

#include <errno.h>
#include <unistd.h>

const struct probe_table *judder_hooks_table(void)
{
    static const struct probe_table *_Atomic table;
    static HOOK_THREAD_LOCAL bool is_joining;
    if (!table && environ && !is_joining) {
        is_joining = true;
        table = judder_serving_table();
        is_joining = false;
    }
    return table;
}

__attribute__((constructor)) static void join_recording(void)
{
    int callers_errno = errno;
    if (!judder_offer_table(false))
        judder_session_join_or_put_off(judder_hooks_table);
    errno = callers_errno;
}

/* The probe takes locks too. A library's code lies between its header and its dynamic section. */
static bool is_our_own(struct caller caller)
{
    extern __attribute__((visibility("hidden"))) const char header[] __asm__("__ehdr_start");
    return caller.return_address >= (uintptr_t)header && caller.return_address < (uintptr_t)_DYNAMIC;
}

bool judder_hooks_lock_event(enum wire_operation operation, struct wire_lock lock, struct caller caller)
{
    bool may_record =
        !is_our_own(caller) && judder_hooks_table() == &judder_own_table && !judder_thread_is_exiting();
    struct stream *stream = may_record ? judder_thread_stream() : NULL;
    /* A wait that began before a pause must end. */
    if (!stream || !(judder_stream_is_live(stream) || (stream->session && operation == WIRE_LOCK_WAIT_END)) ||
        !stream->session->record_flags.locks)
        return false;
    uint64_t ticks = wire_ordered_ticks(stream->use_counter);
    int callers_errno = errno;
    uint32_t place = operation == WIRE_LOCK_WAIT ? place_of(stream->session, lock.address) : 0;
    errno = callers_errno;
    lock.stack_slot = operation == WIRE_LOCK_WAIT_END ? 0 : judder_send_stack(stream, &caller);
    return judder_stream_put(stream, operation, place, ticks, &lock, sizeof lock);
}
