/* Carries events from any thread or signal handler to the agent's thread, without a lock. */
#ifndef JUDDER_TARGET_JVM_AGENT_QUEUE_H
#define JUDDER_TARGET_JVM_AGENT_QUEUE_H

#include "target/jvm_agent/agent.h"

struct event {
    struct java_record record;
    const char *text; /* becomes the record's name */
    const jvmtiFrameInfo *frames;
    jint depth;
};

/* Copies the event, or counts it as lost and returns false. */
bool queue_put(const struct event *event);

/* The same with the calling thread's stack, which `scratch` has room for. Not for signal handlers. */
bool queue_put_with_stack(struct event event, jvmtiFrameInfo *scratch);

/* Ends the wait below. */
void queue_wake(void);

/* The rest is for the agent's thread. What an event points to lasts until it is popped. */
bool queue_peek(struct event *out);
void queue_pop(void);
int64_t queue_take_losses(enum java_kind kind);
void queue_wait(int64_t until_ns);

#endif
