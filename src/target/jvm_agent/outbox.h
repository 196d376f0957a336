/* The way from the agent's thread into the recorder's shared memory. */
#ifndef JUDDER_TARGET_JVM_AGENT_OUTBOX_H
#define JUDDER_TARGET_JVM_AGENT_OUTBOX_H

#include "target/jvm_agent/agent.h"

/* Starts the process's probe, to which a recorder can then attach. Any thread may call it. */
enum java_outcome outbox_find_probe(void);

enum java_outcome outbox_open(void);
bool outbox_is_read(void);
void outbox_close(void);

/* The thread that last marked a frame through the probe, or 0. An older probe cannot tell. */
bool outbox_sees_marks(void);
pid_t outbox_marking_thread(void);

uint32_t outbox_name(const char *text);
uint32_t outbox_place(const char *method, uint32_t file, uint32_t line);

void outbox_send(struct java_record record);
void outbox_send_with_stack(JNIEnv *jni, struct java_record record, const jvmtiFrameInfo *frames, jint depth);
void outbox_warn(const char *warning);

#endif
