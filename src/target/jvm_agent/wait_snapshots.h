/* Reads the stacks of the threads that are off the processor, which neither wakes them nor needs a safepoint.
 * The recorder knows their waits, and gives each the stack that was seen during it. */
#ifndef JUDDER_JVM_LOOKS_H
#define JUDDER_JVM_LOOKS_H

#include "jvm/agent.h"

/* Returns the time until the next call: the period, or more if looking would take a tenth of a processor. */
int64_t looks_take(JNIEnv *jni, int64_t period_ns);

#endif
