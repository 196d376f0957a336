/* Reports the waits for monitors, and for the locks of java.util.concurrent. */
#ifndef JUDDER_JVM_LOCKS_H
#define JUDDER_JVM_LOCKS_H

#include "jvm/agent.h"

void JNICALL locks_on_contention(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread, jobject lock);
void JNICALL locks_on_entry(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread, jobject lock);

/* These two are for the agent's thread. */
void locks_start(JNIEnv *jni);
void locks_stop(void);

#endif
