/* All that the agent needs of HotSpot beyond JVMTI. */
#ifndef JUDDER_JVM_HOTSPOT_H
#define JUDDER_JVM_HOTSPOT_H

#include "jvm/agent.h"

#include <sys/types.h>

/* Call it first. Returns false in another kind of JVM. */
bool hotspot_start(JNIEnv *jni);

/* The system's id of another thread, and its JNI environment. Returns 0 if it has ended. */
pid_t hotspot_thread(JNIEnv *jni, jthread thread, JNIEnv **its_jni);

/* For a signal handler, with the context that it was given. `frames` has room for JAVA_MAX_DEPTH. Returns the
 * depth, or an enum java_failure negated. */
jint hotspot_walk(JNIEnv *jni, void *context, jvmtiFrameInfo *frames);

#endif
