#include "target/jvm_agent/hotspot.h"

#include "target/jvm_agent/layout.h"
#include "target/jvm_agent/walk.h"

#include <dlfcn.h>
#include <sys/uio.h>
#include <unistd.h>

/* A java.lang.Thread points to a JavaThread, which holds its JNIEnv and points to an OSThread. */
static jfieldID java_thread_field;
static uintptr_t jni_offset, os_thread_offset, tid_offset, state_offset;

bool hotspot_start(JNIEnv *jni)
{
    Dl_info file;
    void *library =
        dladdr((void *)(*agent.vm)->GetEnv, &file) ? dlopen(file.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    jthread own;
    if (!library || JVMTI(GetCurrentThread, &own))
        return false;
    bool can_walk = walk_start(library);
    os_thread_offset = layout_field_of_either(library, "Thread", "JavaThread", "_osthread");
    tid_offset = layout_field(library, "OSThread", "_thread_id");
    state_offset = layout_field(library, "JavaThread", "_thread_state");
    dlclose(library);
    java_thread_field = JNI(GetFieldID, JNI(GetObjectClass, own), "eetop", "J");
    (*jni)->ExceptionClear(jni);
    if (java_thread_field)
        jni_offset = (uintptr_t)jni - (uintptr_t)JNI(GetLongField, own, java_thread_field);
    return can_walk && java_thread_field && os_thread_offset != NO_FIELD && tid_offset != NO_FIELD;
}

/* It fails where a plain read would fault. */
static bool peek(uintptr_t address, void *into, size_t bytes)
{
    return process_vm_readv(getpid(), &(struct iovec){into, bytes}, 1,
                            &(struct iovec){(void *)address, bytes}, 1, 0) == (ssize_t)bytes;
}

pid_t hotspot_thread(JNIEnv *jni, jthread thread, JNIEnv **its_jni)
{
    uintptr_t java_thread = (uintptr_t)JNI(GetLongField, thread, java_thread_field), os_thread;
    pid_t tid;
    *its_jni = (JNIEnv *)(java_thread + jni_offset);
    /* A thread clears the field before it frees what that points to. */
    return java_thread && peek(java_thread + os_thread_offset, &os_thread, sizeof os_thread) &&
                   peek(os_thread + tid_offset, &tid, sizeof tid) &&
                   JNI(GetLongField, thread, java_thread_field)
               ? tid
               : 0;
}

bool hotspot_is_held(JNIEnv *its_jni)
{
    int state;
    return state_offset != NO_FIELD &&
           peek(hotspot_own_thread(its_jni) + state_offset, &state, sizeof state) && state == THREAD_BLOCKED;
}

uintptr_t hotspot_own_thread(JNIEnv *jni)
{
    return (uintptr_t)jni - jni_offset;
}
