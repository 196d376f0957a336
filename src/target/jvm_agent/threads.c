#include "target/jvm_agent/threads.h"

#include "target/jvm_agent/hotspot.h"
#include "target/jvm_agent/methods.h"
#include "target/jvm_agent/outbox.h"

#include <dirent.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#define REVIEW_PERIOD_NS (250 * MILLISECOND_NS)

enum {
    MAX_THREADS = 32768,
    TID_LIMIT = 1 << 22, /* the kernel's */
};

static struct java_thread threads[MAX_THREADS];
static _Atomic size_t used_count;

/* A position plus one. Thread-local storage could not be set for the threads that are there before an attach.
 */
static _Atomic uint16_t number_of_tid[TID_LIMIT];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* over adding and ending */
static _Atomic unsigned entered_count;
static pid_t own_tid;

struct java_thread *threads_find(pid_t tid)
{
    uint16_t number = tid > 0 && tid < TID_LIMIT ? number_of_tid[tid] : 0;
    return number ? &threads[number - 1] : NULL;
}

struct java_thread *threads_enter(void)
{
    if (!agent.is_running)
        return NULL;
    entered_count++;
    struct java_thread *thread = agent.is_running ? threads_find(gettid()) : NULL;
    if (thread && !atomic_exchange(&thread->is_in_agent, true))
        return thread;
    entered_count--;
    return NULL;
}

void threads_leave(struct java_thread *thread)
{
    thread->is_in_agent = false;
    entered_count--;
}

struct java_thread *threads_next(struct java_thread *thread)
{
    for (thread = thread ? thread + 1 : threads; thread < threads + used_count; thread++)
        if (thread->stage != THREAD_UNUSED)
            return thread;
    return NULL;
}

/* These two need the lock. */
static void add(JNIEnv *jni, pid_t tid, JNIEnv *its_jni, jthread object)
{
    struct java_thread *thread = threads;
    while (thread < threads + used_count && thread->stage != THREAD_UNUSED)
        thread++;
    if (!agent.is_running || tid <= 0 || tid >= TID_LIMIT || tid == own_tid || threads_find(tid) ||
        thread == threads + MAX_THREADS)
        return;
    jvmtiFrameInfo *scratch = thread->scratch ? thread->scratch : malloc(JAVA_MAX_DEPTH * sizeof *scratch);
    if (!scratch)
        return;
    *thread = (struct java_thread){.tid = tid,
                                   .jni = its_jni,
                                   .object = object ? JNI(NewGlobalRef, object) : NULL,
                                   .since_ns = agent_now_ns(),
                                   .scratch = scratch};
    used_count += thread == threads + used_count;
    cpu_start(&thread->clocks, tid);
    number_of_tid[tid] = (uint16_t)(thread - threads + 1);
    thread->stage = THREAD_LIVE;
}

static void end(struct java_thread *thread)
{
    if (!thread || thread->stage != THREAD_LIVE)
        return;
    number_of_tid[thread->tid] = 0;
    cpu_stop(&thread->clocks, thread->tid);
    thread->until_ns = agent_now_ns();
    thread->stage = THREAD_ENDED;
}

void JNICALL threads_on_start(jvmtiEnv *jvmti, JNIEnv *jni, jthread object)
{
    pthread_mutex_lock(&lock);
    struct java_thread *earlier = threads_find(gettid());
    if (earlier && earlier->jni != jni)
        end(earlier);
    add(jni, gettid(), jni, object);
    pthread_mutex_unlock(&lock);
}

void JNICALL threads_on_end(jvmtiEnv *jvmti, JNIEnv *jni, jthread object)
{
    pthread_mutex_lock(&lock);
    end(threads_find(gettid()));
    pthread_mutex_unlock(&lock);
}

static void add_native_threads(void)
{
    DIR *folder = agent_wants(JAVA_WANTS_ALL_THREADS) ? opendir("/proc/self/task") : NULL;
    if (!folder)
        return;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        pthread_mutex_lock(&lock);
        add(NULL, (pid_t)strtol(entry->d_name, NULL, 10), NULL, NULL);
        pthread_mutex_unlock(&lock);
    }
    closedir(folder);
}

void threads_start(JNIEnv *jni)
{
    own_tid = gettid();
    cpu_prepare();
    agent.is_running = true;
    jint count = 0;
    jthread *objects = NULL;
    JVMTI(GetAllThreads, &count, &objects);
    JNI(EnsureLocalCapacity, count); /* or -Xcheck:jni warns on the program's output */
    for (jint i = 0; i < count; i++) {
        JNIEnv *its_jni;
        pthread_mutex_lock(&lock);
        pid_t tid = hotspot_thread(jni, objects[i], &its_jni);
        add(jni, tid, its_jni, objects[i]);
        pthread_mutex_unlock(&lock);
        JNI(DeleteLocalRef, objects[i]);
    }
    agent_free(objects);
    add_native_threads();
}

void threads_stop(void)
{
    pthread_mutex_lock(&lock);
    agent.is_running = false;
    pthread_mutex_unlock(&lock);
    while (entered_count)
        usleep(200);
    pthread_mutex_lock(&lock);
    for (struct java_thread *thread = NULL; (thread = threads_next(thread));)
        end(thread);
    pthread_mutex_unlock(&lock);
    cpu_finish();
}

void threads_review_rate(void)
{
    const struct java_thread *marker = threads_find(outbox_marking_thread());
    if (!cpu_review_rate((marker && marker->jni) || !outbox_sees_marks()))
        return;
    pthread_mutex_lock(&lock);
    for (struct java_thread *thread = NULL; (thread = threads_next(thread));)
        if (thread->stage == THREAD_LIVE)
            cpu_adjust(&thread->clocks, thread->tid);
    pthread_mutex_unlock(&lock);
}

static void report_name(JNIEnv *jni, struct java_thread *thread)
{
    jvmtiThreadInfo info;
    uint32_t name = 0;
    if (thread->object && !JVMTI(GetThreadInfo, thread->object, &info)) {
        name = outbox_name(to_standard_utf8(info.name));
        agent_free(info.name);
        JNI(DeleteLocalRef, info.thread_group);
        JNI(DeleteLocalRef, info.context_class_loader);
    }
    if (!thread->is_reported || name != thread->name)
        outbox_send((struct java_record){thread->is_reported ? JAVA_THREAD_NAME : JAVA_THREAD_BEGIN,
                                         thread->tid, thread->since_ns, .name = name});
    thread->is_reported = true;
    thread->name = name;
}

/* No event tells of the end of a native thread, or of one that was already ending when it was added. */
static void notice_silent_end(struct java_thread *thread)
{
    jint state = 0;
    if (thread->object ? JVMTI(GetThreadState, thread->object, &state) || state & JVMTI_THREAD_STATE_ALIVE
                       : cpu_time_ns(thread->tid) >= 0)
        return;
    pthread_mutex_lock(&lock);
    end(thread);
    pthread_mutex_unlock(&lock);
}

void threads_report(JNIEnv *jni, bool is_last)
{
    static int64_t review_due_ns;
    bool is_review = !is_last && agent_now_ns() >= review_due_ns;
    if (is_review) {
        review_due_ns = agent_now_ns() + REVIEW_PERIOD_NS;
        add_native_threads();
    }
    for (struct java_thread *thread = NULL; (thread = threads_next(thread));) {
        if (is_review)
            notice_silent_end(thread);
        bool has_ended = thread->stage == THREAD_ENDED;
        if (is_review || has_ended || !thread->is_reported)
            report_name(jni, thread);
        if (!has_ended)
            continue;
        outbox_send((struct java_record){JAVA_THREAD_END, thread->tid, .time_ns = thread->until_ns});
        if (thread->object)
            JNI(DeleteGlobalRef, thread->object);
        thread->stage = THREAD_UNUSED;
    }
}
