#include "target/jvm_agent/long_calls.h"

#include "target/jvm_agent/breakpoints.h"
#include "target/jvm_agent/outbox.h"

#define LONG_CALL_NS (250 * MILLISECOND_NS)

/* NULL if it has no open call, or if its running or its waiting would go unseen. */
static struct call_watch *watch_of(struct java_thread *thread)
{
    int64_t start_ns = thread && thread->stage == THREAD_LIVE ? thread->call_start_ns : 0;
    if (!start_ns || !agent_wants(JAVA_WANTS_CALLS) || !agent_wants(JAVA_WANTS_SAMPLES) ||
        !agent_wants(JAVA_WANTS_SNAPSHOTS))
        return NULL;
    if (thread->call.start_ns != start_ns)
        thread->call = (struct call_watch){.start_ns = start_ns};
    return &thread->call;
}

void long_calls_note_stack(struct java_thread *thread, int64_t time_ns, const jvmtiFrameInfo *frames,
                           jint depth, bool is_exact)
{
    struct call_watch *call = watch_of(thread);
    if (!call || time_ns <= call->start_ns || depth <= 0 || depth >= JAVA_MAX_DEPTH)
        return;
    while (depth && !breakpoints_are_in(frames[depth - 1].method))
        depth--;
    if (depth) {
        call->absent_since_ns = 0;
        return;
    }
    if (!call->absent_since_ns)
        call->absent_since_ns = time_ns;
    /* A few cut samples must not cost a real frame. */
    if (!is_exact && time_ns - call->absent_since_ns < LONG_CALL_NS)
        return;
    int64_t start_ns = call->start_ns;
    /* What was reported must get an end, and so long a call is none the worse for a rough one. */
    if (atomic_compare_exchange_strong(&thread->call_start_ns, &start_ns, 0) && call->is_reported)
        outbox_send((struct java_record){JAVA_MARK, thread->tid, start_ns,
                                         .amount = call->absent_since_ns - start_ns});
}

void long_calls_report(int64_t now_ns)
{
    for (struct java_thread *thread = NULL;
         agent_wants(JAVA_WANTS_CALLS) && (thread = threads_next(thread));) {
        struct call_watch *call = watch_of(thread);
        if (!call || call->is_reported || call->absent_since_ns || now_ns - call->start_ns < LONG_CALL_NS)
            continue;
        call->is_reported = true;
        outbox_send((struct java_record){JAVA_LONG_CALL, thread->tid, .time_ns = call->start_ns});
    }
}
