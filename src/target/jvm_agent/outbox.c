#include "target/jvm_agent/outbox.h"

#include "target/jvm_agent/methods.h"
#include "target/probe/table.h"
#include "wire/events.h"

static const struct probe_table *probe;
static struct stream *outlet;

enum java_outcome outbox_find_probe(void)
{
    judder_serving_table()->gate(); /* a preloaded copy opens its control page only then */
    return judder_serving_table()->size > offsetof(struct probe_table, outlet_close) ? JAVA_STARTED
                                                                                     : JAVA_OLD_PROBE;
}

enum java_outcome outbox_open(void)
{
    enum java_outcome outcome = outbox_find_probe();
    probe = judder_serving_table();
    return outcome == JAVA_STARTED && !(outlet = probe->outlet_open()) ? JAVA_NOT_READY : outcome;
}

bool outbox_is_read(void)
{
    return probe->outlet_is_read(outlet);
}

bool outbox_sees_marks(void)
{
    return probe->size > offsetof(struct probe_table, marking_thread);
}

pid_t outbox_marking_thread(void)
{
    return outbox_sees_marks() ? probe->marking_thread() : 0;
}

void outbox_close(void)
{
    probe->outlet_close(outlet);
}

uint32_t outbox_place(const char *method, uint32_t file, uint32_t line)
{
    return probe->outlet_name(outlet, method, file, line);
}

uint32_t outbox_name(const char *text)
{
    return outbox_place(text, 0, 0);
}

void outbox_send_with_stack(JNIEnv *jni, struct java_record record, const jvmtiFrameInfo *frames, jint depth)
{
    static struct __attribute__((packed, aligned(sizeof(uint32_t)))) {
        uint32_t agent;
        struct java_record record;
        uint32_t places[JAVA_MAX_DEPTH];
    } body;
    body.agent = WIRE_JAVA_AGENT;
    body.record = record;
    for (jint i = 0; i < depth; i++)
        body.places[i] = i + 1 < JAVA_MAX_DEPTH ? methods_place(jni, frames[i]) : 0;
    probe->outlet_write(outlet, WIRE_AGENT, &body,
                        sizeof body.agent + sizeof record + (size_t)depth * sizeof *body.places);
}

void outbox_send(struct java_record record)
{
    outbox_send_with_stack(NULL, record, NULL, 0);
}

void outbox_warn(const char *warning)
{
    outbox_send((struct java_record){JAVA_WARNING, .name = outbox_name(warning)});
}
