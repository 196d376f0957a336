#include "target/jvm_agent/locks.h"

#include "target/jvm_agent/methods.h"
#include "target/jvm_agent/outbox.h"
#include "target/jvm_agent/queue.h"
#include "target/jvm_agent/threads.h"

#include <string.h>
#include <sys/param.h>

#define CONCURRENT "java.util.concurrent."

static void(JNICALL *_Atomic real_park)(JNIEnv *jni, jobject unsafe, jboolean is_absolute, jlong time);
static jfieldID blocker_field;
static bool is_park_wrapped;

static struct java_name class_name_of(JNIEnv *jni, jobject object)
{
    return class_name(object ? JNI(GetObjectClass, object) : NULL);
}

static bool begin_wait(struct java_thread *own, int64_t time_ns, const char *lock)
{
    return queue_put_with_stack((struct event){{JAVA_LOCK_WAIT, own->tid, .time_ns = time_ns}, .text = lock},
                                own->scratch);
}

static void end_wait(const struct java_thread *own)
{
    queue_put(&(struct event){.record = {JAVA_LOCK_WAIT_END, own->tid, .time_ns = agent_now_ns()}});
}

/* A virtual thread may go on on another carrier, so it keeps the time and reports its wait when that is over.
 */
void JNICALL locks_on_contention(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread, jobject lock)
{
    struct java_thread *own = threads_enter();
    if (!own)
        return;
    int64_t now_ns = agent_now_ns();
    if (JNI(IsSameObject, thread, own->object))
        begin_wait(own, now_ns, class_name_of(jni, lock).text);
    else
        JVMTI(SetThreadLocalStorage, NULL, (void *)(uintptr_t)now_ns);
    threads_leave(own);
}

void JNICALL locks_on_entry(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread, jobject lock)
{
    struct java_thread *own = threads_enter();
    if (!own)
        return;
    void *since = NULL;
    if (!JNI(IsSameObject, thread, own->object) && !JVMTI(GetThreadLocalStorage, NULL, &since) && since) {
        JVMTI(SetThreadLocalStorage, NULL, NULL);
        begin_wait(own, (int64_t)(uintptr_t)since, class_name_of(jni, lock).text);
    }
    end_wait(own);
    threads_leave(own);
}

/* After notify() a thread sleeps on until the monitor is free, and no event tells when that wait began. So
 * the agent's thread watches the state of those that are in Object.wait(). */
void JNICALL locks_on_wait(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread, jobject lock, jlong timeout)
{
    struct java_thread *own = threads_enter();
    if (!own)
        return;
    own->notified_ns = JNI(IsSameObject, thread, own->object) ? -agent_now_ns() : 0;
    threads_leave(own);
}

void locks_watch_waiters(int64_t period_ns)
{
    for (struct java_thread *thread = NULL;
         agent_wants(JAVA_WANTS_LOCKS) && (thread = threads_next(thread));) {
        int64_t waiting = thread->stage == THREAD_LIVE ? thread->notified_ns : 0;
        jint bits;
        if (waiting < 0 && !JVMTI(GetThreadState, thread->object, &bits) &&
            bits & JVMTI_THREAD_STATE_BLOCKED_ON_MONITOR_ENTER)
            atomic_compare_exchange_strong(&thread->notified_ns, &waiting,
                                           MAX(agent_now_ns() - period_ns / 2, -waiting));
    }
}

void JNICALL locks_on_waited(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread, jobject lock, jboolean timed_out)
{
    struct java_thread *own = threads_enter();
    if (!own)
        return;
    int64_t since_ns = atomic_exchange(&own->notified_ns, 0);
    if (since_ns > 0 && begin_wait(own, since_ns, class_name_of(jni, lock).text))
        end_wait(own);
    threads_leave(own);
}

/* A thread that waits for a condition or for work is idle, as in Object.wait(), and contends for nothing. */
static bool is_contention(const char *blocker)
{
    return *blocker && (strncmp(blocker, CONCURRENT, strlen(CONCURRENT)) != 0 ||
                        !(strstr(blocker, "$ConditionObject") || strstr(blocker, "Queue$") ||
                          strstr(blocker, "TransferQueue") || strstr(blocker, "SynchronousQueue") ||
                          strstr(blocker, "ForkJoinPool")));
}

static bool begin_park(JNIEnv *jni)
{
    struct java_thread *own = threads_enter();
    if (!own)
        return false;
    struct java_name blocker = class_name_of(jni, agent_wants(JAVA_WANTS_LOCKS) && own->object
                                                      ? JNI(GetObjectField, own->object, blocker_field)
                                                      : NULL);
    bool is_reported = is_contention(blocker.text);
    /* ReentrantLock$NonfairSync and its like are parts of the lock that the program knows. */
    if (!strncmp(blocker.text, CONCURRENT, strlen(CONCURRENT)))
        *strchrnul(blocker.text, '$') = '\0';
    is_reported = is_reported && begin_wait(own, agent_now_ns(), blocker.text);
    threads_leave(own);
    return is_reported;
}

/* It stays bound after a run, and then only passes the call on. */
static void JNICALL park(JNIEnv *jni, jobject unsafe, jboolean is_absolute, jlong time)
{
    bool is_reported = begin_park(jni);
    real_park(jni, unsafe, is_absolute, time);
    struct java_thread *own = is_reported ? threads_enter() : NULL;
    if (own) {
        end_wait(own);
        threads_leave(own);
    }
}

static jint JNICALL note_natives(JNIEnv *jni, jclass class, const JNINativeMethod *methods, jint count)
{
    for (jint i = 0; i < count; i++)
        if (!strcmp(methods[i].name, "park") && !strcmp(methods[i].signature, "(ZJ)V"))
            real_park = methods[i].fnPtr;
    return JNI_OK;
}

static void call_static(JNIEnv *jni, jclass class, const char *name, const char *signature, jboolean argument)
{
    jmethodID method = JNI(GetStaticMethodID, class, name, signature);
    if (method)
        JNI(CallStaticVoidMethod, class, method, argument);
    (*jni)->ExceptionClear(jni);
}

/* Nothing tells where a native method is bound. So Unsafe registers its own once more, while this thread has
 * a JNI that only takes note of them. */
static void JNICALL wrap_park(JNIEnv *jni, jclass helper, jboolean is_outer)
{
    if (is_outer) {
        call_static(jni, helper, "wrap", "(Z)V", false);
        return;
    }
    jclass unsafe = JNI(FindClass, "jdk/internal/misc/Unsafe");
    if (!unsafe)
        return;
    const struct JNINativeInterface_ *usual = *jni;
    struct JNINativeInterface_ noting = *usual;
    noting.RegisterNatives = note_natives;
    *jni = &noting;
    call_static(jni, unsafe, "registerNatives", "()V", false);
    *jni = usual;
    is_park_wrapped =
        real_park && !JNI(RegisterNatives, unsafe, &(JNINativeMethod){"park", "(ZJ)V", park}, 1);
}

/* HotSpot warns on the program's output if a platform's method is bound anew, unless the caller's caller is a
 * class of the boot loader. This is one: `class judder.Park { static native void wrap(boolean); }`. */
static void wrap_park_quietly(JNIEnv *jni)
{
    static const char class_file[] =
        "\xca\xfe\xba\xbe\0\0\0\x34\0\7" /* of Java 8, with six constants */
        "\1\0\13judder/Park\7\0\1\1\0\20java/lang/Object\7\0\3\1\0\4wrap\1\0\4(Z)V"
        "\0\x20\0\2\0\4\0\0\0\0"      /* the class, with no interface or field */
        "\0\1\1\x08\0\5\0\6\0\0\0\0"; /* its method, and no attributes */
    jclass helper = JNI(DefineClass, NULL, NULL, (const jbyte *)class_file, sizeof class_file - 1);
    (*jni)->ExceptionClear(jni);
    /* Another installation's agent has defined it. */
    helper = helper ? helper : JNI(FindClass, "judder/Park");
    jclass thread = helper ? JNI(FindClass, "java/lang/Thread") : NULL;
    blocker_field = thread ? JNI(GetFieldID, thread, "parkBlocker", "Ljava/lang/Object;") : NULL;
    if (blocker_field && !JNI(RegisterNatives, helper, &(JNINativeMethod){"wrap", "(Z)V", wrap_park}, 1))
        call_static(jni, helper, "wrap", "(Z)V", true);
    (*jni)->ExceptionClear(jni);
}

static void set_events(bool are_on)
{
    agent_set_event(JVMTI_EVENT_MONITOR_CONTENDED_ENTERED, are_on);
    agent_set_event(JVMTI_EVENT_MONITOR_CONTENDED_ENTER, are_on);
    agent_set_event(JVMTI_EVENT_MONITOR_WAITED, are_on);
    agent_set_event(JVMTI_EVENT_MONITOR_WAIT, are_on);
}

void locks_start(JNIEnv *jni)
{
    if (!agent_wants(JAVA_WANTS_LOCKS))
        return;
    set_events(true);
    if (!is_park_wrapped)
        wrap_park_quietly(jni);
    if (!is_park_wrapped)
        outbox_warn("--locks sees only monitors: this JVM's Unsafe.park cannot be wrapped");
}

void locks_stop(void)
{
    set_events(false);
}
