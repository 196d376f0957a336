/* HotSpot's own view of threads, which JVMTI does not give. */
#ifndef JUDDER_TARGET_JVM_AGENT_HOTSPOT_H
#define JUDDER_TARGET_JVM_AGENT_HOTSPOT_H

#include "target/jvm_agent/agent.h"

#include <sys/types.h>

/* Of HotSpot's JavaThreadState. */
enum {
    THREAD_IN_VM = 6,
    THREAD_BLOCKED = 10,
};

/* Call it first. Returns false in another kind of JVM. */
bool hotspot_start(JNIEnv *jni);

/* The system's id of another thread, and its JNI environment. Returns 0 if it has ended. */
pid_t hotspot_thread(JNIEnv *jni, jthread thread, JNIEnv **its_jni);

/* Whether another thread waits inside the JVM. It may have ended. */
bool hotspot_is_held(JNIEnv *its_jni);

/* The address of the JavaThread that an environment belongs to. */
uintptr_t hotspot_own_thread(JNIEnv *jni);

#endif
