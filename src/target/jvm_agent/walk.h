/* Takes the Java stack of the thread that a signal has interrupted. */
#ifndef JUDDER_TARGET_JVM_AGENT_WALK_H
#define JUDDER_TARGET_JVM_AGENT_WALK_H

#include "target/jvm_agent/agent.h"

/* `library` is the handle of libjvm.so. Returns false if that cannot walk stacks. */
bool walk_start(void *library);

struct walk {
    jint depth;
    enum java_gap gap;
};

/* `context` is the handler's. `frames` has room for JAVA_MAX_DEPTH. */
struct walk walk_stack(JNIEnv *jni, void *context, jvmtiFrameInfo *frames);

#endif
