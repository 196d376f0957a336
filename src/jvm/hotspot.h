/* HotSpot's own view of threads, which JVMTI does not give. */
#ifndef JUDDER_JVM_HOTSPOT_H
#define JUDDER_JVM_HOTSPOT_H

#include "jvm/agent.h"

#include <sys/types.h>

/* Call it first. Returns false in another kind of JVM. */
bool hotspot_start(JNIEnv *jni);

/* The system's id of another thread, and its JNI environment. Returns 0 if it has ended. */
pid_t hotspot_thread(JNIEnv *jni, jthread thread, JNIEnv **its_jni);

/* The address of the JavaThread that an environment belongs to. */
uintptr_t hotspot_own_thread(JNIEnv *jni);

#endif
