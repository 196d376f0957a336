#include "target/jvm_agent/wait_snapshots.h"

#include "target/jvm_agent/hotspot.h"
#include "target/jvm_agent/long_calls.h"
#include "target/jvm_agent/outbox.h"
#include "target/jvm_agent/threads.h"

#include <sys/param.h>

#define CALM_NS (250 * MILLISECOND_NS)

static int64_t new_wait_ns; /* when a thread was last found in a new wait */

static enum java_state state_of(jint bits)
{
    return bits & JVMTI_THREAD_STATE_BLOCKED_ON_MONITOR_ENTER ? JAVA_BLOCKED
           : bits & JVMTI_THREAD_STATE_WAITING_WITH_TIMEOUT   ? JAVA_TIMED_WAITING
           : bits & JVMTI_THREAD_STATE_WAITING                ? JAVA_WAITING
                                                              : JAVA_RUNNABLE;
}

/* Whatever Java calls a thread, it runs only if its CPU time moves. */
static void look_at(JNIEnv *jni, struct java_thread *thread, int64_t interval_ns)
{
    static jvmtiFrameInfo frames[JAVA_MAX_DEPTH];
    int64_t cpu_ns = cpu_time_ns(thread->tid);
    jint bits, depth;
    thread->still_rounds = cpu_ns == thread->looked_at_cpu_ns ? MIN(thread->still_rounds + 1, 100) : 0;
    /* Where waits are timed roughly, the first snapshot may be put down to the wait before. */
    if ((thread->still_rounds && thread->still_rounds != 8 && thread->still_rounds != 64) ||
        cpu_ns != cpu_time_ns(thread->tid) || JVMTI(GetThreadState, thread->object, &bits))
        return;
    thread->looked_at_cpu_ns = cpu_ns;
    enum java_state state = state_of(bits);
    if (state == JAVA_RUNNABLE && !(bits & JVMTI_THREAD_STATE_IN_NATIVE))
        state = JAVA_HELD_BY_VM;
    /* One that was preempted in Java code would have to run on to a safepoint first. */
    if ((state == JAVA_HELD_BY_VM && !hotspot_is_held(thread->jni)) ||
        JVMTI(GetStackTrace, thread->object, 0, JAVA_MAX_DEPTH, frames, &depth))
        return;
    struct java_record look = {JAVA_SNAPSHOT, thread->tid, agent_now_ns(), interval_ns, .detail = state};
    if (cpu_ns != cpu_time_ns(thread->tid))
        return;
    new_wait_ns = thread->still_rounds ? new_wait_ns : look.time_ns;
    outbox_send_with_stack(jni, look, frames, depth);
    long_calls_note_stack(thread, look.time_ns, frames, depth, true);
}

bool wait_snapshots_are_calm(int64_t now_ns)
{
    return now_ns - new_wait_ns > CALM_NS;
}

int64_t wait_snapshots_take(JNIEnv *jni, int64_t period_ns)
{
    static int64_t busy_ns;
    int64_t start_ns = cpu_time_ns(0), interval_ns = MIN(MAX(period_ns, 10 * busy_ns), 100 * MILLISECOND_NS);
    for (struct java_thread *thread = NULL; (thread = threads_next(thread));)
        if (thread->stage == THREAD_LIVE && thread->object && thread->is_reported)
            look_at(jni, thread, interval_ns);
    busy_ns += (cpu_time_ns(0) - start_ns - busy_ns) / 8;
    return interval_ns;
}
