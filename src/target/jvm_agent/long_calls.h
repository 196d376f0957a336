/* Tells of a call of --frame-call while it lasts, so that one that never ends is known as a hang.
 *
 * No breakpoint sees an exception pass through the method, and asking for a running thread's stack could
 * stall the JVM. So the stacks of samples and snapshots tell whether the thread is still in it. All of this
 * is for the agent's thread. */
#ifndef JUDDER_TARGET_JVM_AGENT_LONG_CALLS_H
#define JUDDER_TARGET_JVM_AGENT_LONG_CALLS_H

#include "target/jvm_agent/threads.h"

/* `is_exact` is false for a sample, whose stack may lack its outer end. */
void long_calls_note_stack(struct java_thread *thread, int64_t time_ns, const jvmtiFrameInfo *frames,
                           jint depth, bool is_exact);
void long_calls_report(int64_t now_ns);

#endif
