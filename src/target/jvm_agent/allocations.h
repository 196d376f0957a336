/* Reports the objects that the JVM's own heap sampler picks, and when they have been collected. */
#ifndef JUDDER_TARGET_JVM_AGENT_ALLOCATIONS_H
#define JUDDER_TARGET_JVM_AGENT_ALLOCATIONS_H

#include "target/jvm_agent/agent.h"

void JNICALL allocations_on_sample(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread, jobject object, jclass class,
                                   jlong bytes);

/* The rest is for the agent's thread. */
void allocations_start(void);
void allocations_keep(JNIEnv *jni, const struct java_record *allocation);

/* Call it after each collection. */
void allocations_sweep(JNIEnv *jni, int64_t time_ns);
void allocations_stop(JNIEnv *jni);

#endif
