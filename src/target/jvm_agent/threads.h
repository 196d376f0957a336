/* The threads that the agent follows. */
#ifndef JUDDER_TARGET_JVM_AGENT_THREADS_H
#define JUDDER_TARGET_JVM_AGENT_THREADS_H

#include "target/jvm_agent/cpu.h"

enum thread_stage {
    THREAD_UNUSED,
    THREAD_LIVE,
    THREAD_ENDED, /* until the agent's thread has reported that */
};

/* What is known of a thread's open call of the method that makes the frames. */
struct call_watch {
    int64_t start_ns;
    int64_t absent_since_ns; /* since when its stacks have lacked the method, or 0 */
    bool is_reported;
};

struct java_thread {
    _Atomic enum thread_stage stage; /* stored after the next five */
    pid_t tid;
    JNIEnv *jni;    /* NULL if it runs no Java code */
    jthread object; /* likewise */
    int64_t since_ns, until_ns;

    /* For the thread itself. */
    _Atomic bool is_in_agent;
    jvmtiFrameInfo *scratch; /* room for a stack */
    struct cpu_clocks clocks;
    _Atomic int64_t call_start_ns; /* 0 outside a call; the agent's thread clears it after an exception */
    _Atomic int64_t notified_ns;   /* in Object.wait(); until the agent's thread sets it, the start negated */

    /* For the agent's thread. */
    bool is_reported;
    uint32_t name;
    int64_t looked_at_cpu_ns;
    unsigned still_rounds; /* since then */
    struct call_watch call;
};

/* Gives the calling thread, which stays valid until it leaves. Gives NULL outside a run, for a thread that is
 * not followed, and to a signal handler that interrupts the agent's own work. */
struct java_thread *threads_enter(void);
void threads_leave(struct java_thread *thread);

void JNICALL threads_on_start(jvmtiEnv *jvmti, JNIEnv *jni, jthread object);
void JNICALL threads_on_end(jvmtiEnv *jvmti, JNIEnv *jni, jthread object);

/* The rest is for the agent's thread. After the stop, no other is still inside the agent. */
void threads_start(JNIEnv *jni);
void threads_stop(void);

/* Samples faster once a Java thread has marked a frame, and slower if the program takes the signal for that.
 */
void threads_review_rate(void);

/* Tells the recorder of those that have begun, been renamed or ended. */
void threads_report(JNIEnv *jni, bool is_last);

/* NULL for one that is not followed. */
struct java_thread *threads_find(pid_t tid);

/* The next one in use after `thread`, which is NULL at first. */
struct java_thread *threads_next(struct java_thread *thread);

#endif
