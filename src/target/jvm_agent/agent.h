/* What all parts of the agent share. A *run* is its part in one recording.
 *
 * Signal handlers and JVMTI's callbacks only put events in a queue. The agent's own thread takes them out,
 * names their methods and sends them to the recorder. */
#ifndef JUDDER_TARGET_JVM_AGENT_AGENT_H
#define JUDDER_TARGET_JVM_AGENT_AGENT_H

#include "wire/clock.h"
#include "wire/java.h"

#include <jvmti.h>
#include <stdatomic.h>

#define MICROSECOND_NS INT64_C(1000)
#define MILLISECOND_NS INT64_C(1000000)
#define SECOND_NS INT64_C(1000000000)

struct agent {
    JavaVM *vm;
    jvmtiEnv *jvmti;
    struct java_settings settings; /* changes only between runs */
    _Atomic bool is_running;
};

extern struct agent agent;

#define JVMTI(function, ...) ((*agent.jvmti)->function(agent.jvmti, __VA_ARGS__))
#define JNI(function, ...) ((*jni)->function(jni, __VA_ARGS__))

static inline bool agent_wants(unsigned flag)
{
    return agent.settings.flags & flag;
}

static inline int64_t agent_now_ns(void)
{
    return (int64_t)wire_monotonic_ns();
}

/* Frees what JVMTI has handed out. */
static inline void agent_free(void *block)
{
    JVMTI(Deallocate, block);
}

static inline void agent_set_event(jvmtiEvent event, bool is_on)
{
    JVMTI(SetEventNotificationMode, is_on ? JVMTI_ENABLE : JVMTI_DISABLE, event, NULL);
}

#endif
