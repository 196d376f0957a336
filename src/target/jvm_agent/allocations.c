#include "target/jvm_agent/allocations.h"

#include "target/jvm_agent/methods.h"
#include "target/jvm_agent/outbox.h"
#include "target/jvm_agent/queue.h"
#include "target/jvm_agent/threads.h"

#include <stdlib.h>

/* An object's id is a weak reference to it. */
struct object {
    jweak reference;
    uint32_t class;
};

/* Only one agent at a time can have it. */
static const jvmtiCapabilities capability = {.can_generate_sampled_object_alloc_events = 1};
static struct object *objects;
static size_t count, capacity;

void JNICALL allocations_on_sample(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread, jobject object, jclass class,
                                   jlong bytes)
{
    struct java_thread *own = threads_enter();
    if (!own)
        return;
    struct java_name name = class_name(class);
    jweak reference = JNI(NewWeakGlobalRef, object);
    struct event event = {{JAVA_ALLOCATION, own->tid, agent_now_ns(), bytes, .id = (uintptr_t)reference},
                          .text = name.text};
    if (reference && !queue_put_with_stack(event, own->scratch))
        JNI(DeleteWeakGlobalRef, reference);
    threads_leave(own);
}

void allocations_start(void)
{
    if (!agent.settings.alloc_interval_bytes)
        return;
    if (JVMTI(AddCapabilities, &capability) ||
        JVMTI(SetHeapSamplingInterval, (jint)agent.settings.alloc_interval_bytes))
        outbox_warn("there are no allocations: another agent samples the JVM's heap");
    else
        agent_set_event(JVMTI_EVENT_SAMPLED_OBJECT_ALLOC, true);
}

void allocations_keep(JNIEnv *jni, const struct java_record *allocation)
{
    struct object *grown =
        count < capacity ? NULL : reallocarray(objects, 2 * capacity + 1024, sizeof *grown);
    if (grown) {
        objects = grown;
        capacity = 2 * capacity + 1024;
    }
    if (count < capacity)
        objects[count++] = (struct object){(jweak)(uintptr_t)allocation->id, allocation->name};
    else
        JNI(DeleteWeakGlobalRef, (jweak)(uintptr_t)allocation->id);
}

void allocations_sweep(JNIEnv *jni, int64_t time_ns)
{
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        if (!JNI(IsSameObject, objects[i].reference, NULL)) {
            objects[kept++] = objects[i];
            continue;
        }
        outbox_send((struct java_record){JAVA_FREE, .time_ns = time_ns, .id = (uintptr_t)objects[i].reference,
                                         .name = objects[i].class});
        JNI(DeleteWeakGlobalRef, objects[i].reference);
    }
    count = kept;
}

void allocations_stop(JNIEnv *jni)
{
    if (!agent.settings.alloc_interval_bytes)
        return;
    agent_set_event(JVMTI_EVENT_SAMPLED_OBJECT_ALLOC, false);
    JVMTI(RelinquishCapabilities, &capability);
    /* A concurrent collector clears references between its pauses. */
    allocations_sweep(jni, agent_now_ns());
    while (count)
        JNI(DeleteWeakGlobalRef, objects[--count].reference);
    free(objects);
    objects = NULL;
    capacity = 0;
}
