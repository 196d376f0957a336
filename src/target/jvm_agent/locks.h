/* Reports the waits for monitors, and for the locks of java.util.concurrent. */
#ifndef JUDDER_TARGET_JVM_AGENT_LOCKS_H
#define JUDDER_TARGET_JVM_AGENT_LOCKS_H

#include "target/jvm_agent/agent.h"

void JNICALL locks_on_contention(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread, jobject lock);
void JNICALL locks_on_entry(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread, jobject lock);

/* These two are for the agent's thread. */
void locks_start(JNIEnv *jni);
void locks_stop(void);
void JNICALL locks_on_wait(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread, jobject lock, jlong timeout);
void JNICALL locks_on_waited(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread, jobject lock, jboolean timed_out);

/* For the agent's thread, once in each period. */
void locks_watch_waiters(int64_t period_ns);

#endif
