#include "jvm/hotspot.h"

#include <dlfcn.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

/* No header declares AsyncGetCallTrace(). */
struct call_frame {
    jint location;
    jmethodID method;
};

struct call_trace {
    JNIEnv *jni;
    jint depth;
    struct call_frame *frames;
};

static void (*get_call_trace)(struct call_trace *trace, jint room, void *context);

/* A java.lang.Thread points to a JavaThread, which holds its JNIEnv and points to an OSThread. */
static jfieldID java_thread_field;
static uintptr_t jni_offset, os_thread_offset, tid_offset;

static uintptr_t exported_word(void *library, const char *name)
{
    const uintptr_t *word = dlsym(library, name);
    return word ? *word : 0;
}

/* From the table that HotSpot exports for debuggers. Returns 0 for a field that is not in it. */
static uintptr_t field_offset(void *library, const char *type, const char *field)
{
    uintptr_t stride = exported_word(library, "gHotSpotVMStructEntryArrayStride"),
              type_at = exported_word(library, "gHotSpotVMStructEntryTypeNameOffset"),
              field_at = exported_word(library, "gHotSpotVMStructEntryFieldNameOffset"),
              offset_at = exported_word(library, "gHotSpotVMStructEntryOffsetOffset");
    for (uintptr_t row = exported_word(library, "gHotSpotVMStructs"); row && *(char **)(row + type_at);
         row += stride)
        if (!strcmp(*(char **)(row + type_at), type) && !strcmp(*(char **)(row + field_at), field))
            return *(uintptr_t *)(row + offset_at);
    return 0;
}

bool hotspot_start(JNIEnv *jni)
{
    Dl_info file;
    void *library =
        dladdr((void *)(*agent.vm)->GetEnv, &file) ? dlopen(file.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    jthread own;
    if (!library || JVMTI(GetCurrentThread, &own))
        return false;
    get_call_trace = dlsym(library, "AsyncGetCallTrace");
    os_thread_offset = field_offset(library, "JavaThread", "_osthread");
    os_thread_offset = os_thread_offset ? os_thread_offset : field_offset(library, "Thread", "_osthread");
    tid_offset = field_offset(library, "OSThread", "_thread_id");
    dlclose(library);
    java_thread_field = JNI(GetFieldID, JNI(GetObjectClass, own), "eetop", "J");
    (*jni)->ExceptionClear(jni);
    if (java_thread_field)
        jni_offset = (uintptr_t)jni - (uintptr_t)JNI(GetLongField, own, java_thread_field);
    return get_call_trace && java_thread_field && os_thread_offset;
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

jint hotspot_walk(JNIEnv *jni, void *context, jvmtiFrameInfo *frames)
{
    _Static_assert(sizeof(struct call_frame) == sizeof *frames, "they are converted in place");
    struct call_trace trace = {jni, 0, (struct call_frame *)frames};
    get_call_trace(&trace, JAVA_MAX_DEPTH, context);
    for (jint i = 0; i < trace.depth; i++) {
        struct call_frame frame;
        memcpy(&frame, &frames[i], sizeof frame);
        frames[i] = (jvmtiFrameInfo){frame.method, frame.location};
    }
    return trace.depth < -JAVA_AT_SAFEPOINT ? -JAVA_OTHER_FAILURE : trace.depth;
}
