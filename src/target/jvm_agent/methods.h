/* The names and lines of methods, which are kept for the whole run, also after their classes are unloaded. */
#ifndef JUDDER_TARGET_JVM_AGENT_METHODS_H
#define JUDDER_TARGET_JVM_AGENT_METHODS_H

#include "target/jvm_agent/agent.h"
#include "wire/events.h"

struct java_name {
    char text[WIRE_MAX_NAME_BYTES];
};

/* As in the source: "java.lang.String[]". It is empty if the class is NULL. */
struct java_name class_name(jclass class);

/* A signal handler cannot make the ids of methods, so each class must pass here first. */
void methods_prepare(jclass class);

/* Safe in a signal handler. It may err towards false. */
bool methods_are_known(const jvmtiFrameInfo *frames, jint depth);

/* These two are for the agent's thread. */
uint32_t methods_place(JNIEnv *jni, jvmtiFrameInfo frame);
void methods_forget(void);

/* The JVM spells a character beyond 16 bits as two surrogates. This joins them in place, and returns `text`.
 */
char *to_standard_utf8(char *text);

#endif
