/* Reads the stacks of the threads that are off the processor, which neither wakes them nor needs a safepoint.
 * The recorder knows their waits, and gives each the stack that was seen during it. */
#ifndef JUDDER_TARGET_JVM_AGENT_WAIT_SNAPSHOTS_H
#define JUDDER_TARGET_JVM_AGENT_WAIT_SNAPSHOTS_H

#include "target/jvm_agent/agent.h"

/* Returns the time until the next call: the period, or more if looking would take a tenth of a processor. */
int64_t wait_snapshots_take(JNIEnv *jni, int64_t period_ns);

/* Whether no thread has been seen to begin a wait for a while. */
bool wait_snapshots_are_calm(int64_t now_ns);

#endif
