/* Marks a frame at each call of the chosen method. */
#ifndef JUDDER_TARGET_JVM_AGENT_BREAKPOINTS_H
#define JUDDER_TARGET_JVM_AGENT_BREAKPOINTS_H

#include "target/jvm_agent/agent.h"

/* A JVM grants breakpoints only while it starts. */
void breakpoints_claim(void);

/* Call it with each class that is prepared. */
void breakpoints_search(jclass class);
void JNICALL breakpoints_on_hit(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread, jmethodID method,
                                jlocation location);

bool breakpoints_are_in(jmethodID method);

/* These two are for the agent's thread. */
void breakpoints_start(void);
void breakpoints_stop(void);

#endif
