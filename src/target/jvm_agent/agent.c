/* The agent's entry points, and its thread. */
#include "target/jvm_agent/allocations.h"
#include "target/jvm_agent/breakpoints.h"
#include "target/jvm_agent/hotspot.h"
#include "target/jvm_agent/locks.h"
#include "target/jvm_agent/long_calls.h"
#include "target/jvm_agent/methods.h"
#include "target/jvm_agent/outbox.h"
#include "target/jvm_agent/queue.h"
#include "target/jvm_agent/threads.h"
#include "target/jvm_agent/wait_snapshots.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#define PARTING_NS (2 * SECOND_NS)

struct agent agent;

static pthread_mutex_t control_lock = PTHREAD_MUTEX_INITIALIZER; /* over starting and stopping */
static pthread_t own_thread;
static bool has_thread;
static _Atomic bool must_stop;
static sem_t started;
static enum java_outcome start_outcome;
static struct java_settings launch_settings;
static _Atomic int64_t collecting_since_ns;

/* These two run while the world is stopped, where no JNI or JVMTI function may be called. */
static void JNICALL on_collection_start(jvmtiEnv *jvmti)
{
    collecting_since_ns = agent_now_ns();
}

static void JNICALL on_collection_finish(jvmtiEnv *jvmti)
{
    int64_t since_ns = atomic_exchange(&collecting_since_ns, 0);
    if (since_ns)
        queue_put(&(struct event){
            .record = {JAVA_COLLECTION, .time_ns = since_ns, .amount = agent_now_ns() - since_ns}});
}

/* AsyncGetCallTrace() works only while class loads are reported. While compiled methods are, the compilers
 * record where each instruction comes from, and not just each safepoint. */
static void JNICALL ignore(void)
{
}

static void JNICALL on_class_prepare(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread, jclass class)
{
    methods_prepare(class);
    breakpoints_search(class);
}

/* The references go all at once: there may be more than JNI can be asked to make room for, and -Xcheck:jni
 * would warn of that at any other call. */
static void prepare_loaded_classes(JNIEnv *jni)
{
    jint count = 0;
    jclass *classes = NULL;
    if (JNI(PushLocalFrame, 1))
        return;
    JVMTI(GetLoadedClasses, &count, &classes);
    for (jint i = 0; i < count; i++)
        on_class_prepare(agent.jvmti, jni, NULL, classes[i]);
    agent_free(classes);
    JNI(PopLocalFrame, NULL);
}

static void set_events(bool are_on)
{
    static const jvmtiEvent always[] = {JVMTI_EVENT_THREAD_START, JVMTI_EVENT_THREAD_END,
                                        JVMTI_EVENT_CLASS_PREPARE, JVMTI_EVENT_GARBAGE_COLLECTION_START,
                                        JVMTI_EVENT_GARBAGE_COLLECTION_FINISH};
    for (size_t i = 0; i < sizeof always / sizeof *always; i++)
        agent_set_event(always[i], are_on);
    agent_set_event(JVMTI_EVENT_CLASS_LOAD, are_on && agent_wants(JAVA_WANTS_SAMPLES));
    agent_set_event(JVMTI_EVENT_COMPILED_METHOD_LOAD, are_on && agent_wants(JAVA_WANTS_SAMPLES));
}

static void start_run(JNIEnv *jni)
{
    outbox_send((struct java_record){JAVA_PROGRESS, .time_ns = agent_now_ns()});
    collecting_since_ns = 0;
    set_events(true);
    breakpoints_start();
    prepare_loaded_classes(jni);
    locks_start(jni);
    allocations_start();
    threads_start(jni);
}

/* Newer events wait for the next round, so that a flood of them cannot keep the thread from its other work.
 */
static void send_queued(JNIEnv *jni, int64_t until_ns)
{
    for (struct event event; queue_peek(&event) && event.record.time_ns <= until_ns; queue_pop()) {
        if (event.text)
            event.record.name = outbox_name(event.text);
        outbox_send_with_stack(jni, event.record, event.frames, event.depth);
        if (event.record.kind == JAVA_SAMPLE)
            long_calls_note_stack(threads_find(event.record.tid), event.record.time_ns, event.frames,
                                  event.depth, false);
        else if (event.record.kind == JAVA_ALLOCATION)
            allocations_keep(jni, &event.record);
        else if (event.record.kind == JAVA_COLLECTION)
            allocations_sweep(jni, event.record.time_ns + event.record.amount);
    }
    for (enum java_kind kind = 0; kind < JAVA_KINDS; kind++) {
        int64_t lost = queue_take_losses(kind);
        if (lost)
            outbox_send((struct java_record){JAVA_LOSS, 0, agent_now_ns(), lost, .detail = kind});
    }
}

static void end_run(JNIEnv *jni)
{
    threads_stop();
    set_events(false);
    breakpoints_stop();
    locks_stop();
    send_queued(jni, INT64_MAX);
    allocations_stop(jni);
    threads_report(jni, true);
    outbox_send((struct java_record){JAVA_PROGRESS, .time_ns = INT64_MAX});
    methods_forget();
}

/* Waking is most of what this thread costs, so it does that less often while short waits are unlikely and can
 * spoil no frame. */
static int64_t round_period_ns(int64_t now_ns)
{
    bool may_slacken =
        !cpu_is_at_full_rate() && !agent_wants(JAVA_WANTS_LOCKS) && wait_snapshots_are_calm(now_ns);
    int64_t period_ns = may_slacken ? agent.settings.frameless_period_ns : agent.settings.period_ns;
    return MIN(MAX(period_ns, MILLISECOND_NS), 10 * MILLISECOND_NS);
}

static void serve(JNIEnv *jni)
{
    int64_t due_ns = 0;
    while (!must_stop && outbox_is_read()) {
        int64_t now_ns = agent_now_ns();
        send_queued(jni, now_ns);
        if (now_ns >= due_ns) {
            threads_report(jni, false);
            threads_review_rate();
            int64_t period_ns = round_period_ns(now_ns);
            locks_watch_waiters(period_ns);
            due_ns = now_ns +
                     (agent_wants(JAVA_WANTS_SNAPSHOTS) ? wait_snapshots_take(jni, period_ns) : period_ns);
            long_calls_report(now_ns);
            outbox_send((struct java_record){JAVA_PROGRESS, .time_ns = now_ns});
        }
        queue_wait(due_ns);
    }
}

static void *run(void *unused)
{
    JNIEnv *jni = NULL;
    pthread_setname_np(pthread_self(), WIRE_AGENT_THREAD);
    JavaVMAttachArgs identity = {JNI_VERSION_1_6, WIRE_AGENT_THREAD, NULL};
    bool is_attached = !(*agent.vm)->AttachCurrentThreadAsDaemon(agent.vm, (void **)&jni, &identity);
    enum java_outcome outcome = !is_attached          ? JAVA_NO_RESOURCES
                                : !hotspot_start(jni) ? JAVA_NOT_HOTSPOT
                                                      : outbox_open();
    if (outcome == JAVA_STARTED)
        start_run(jni);
    start_outcome = outcome;
    sem_post(&started);
    if (outcome == JAVA_STARTED) {
        serve(jni);
        end_run(jni);
        outbox_close();
    }
    if (is_attached)
        (*agent.vm)->DetachCurrentThread(agent.vm);
    return unused;
}

/* A debugger may have suspended the thread, or a lossless recorder hold it up, so the wait has an end. */
static bool stop_thread(void)
{
    must_stop = true;
    queue_wake();
    struct timespec limit = {time(NULL) + 1 + PARTING_NS / SECOND_NS, 0};
    has_thread = has_thread && pthread_timedjoin_np(own_thread, NULL, &limit);
    return !has_thread;
}

/* Returns once the threads that exist are being recorded. */
static enum java_outcome start_thread(const struct java_settings *settings)
{
    pthread_mutex_lock(&control_lock);
    enum java_outcome outcome = JAVA_NOT_READY;
    if (stop_thread()) {
        agent.settings = *settings;
        must_stop = false;
        sem_init(&started, 0, 0);
        has_thread = !pthread_create(&own_thread, NULL, run, NULL);
        while (has_thread && sem_wait(&started))
            continue;
        outcome = has_thread ? start_outcome : JAVA_NO_RESOURCES;
    }
    pthread_mutex_unlock(&control_lock);
    return outcome;
}

static void JNICALL on_vm_init(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread)
{
    start_thread(&launch_settings);
}

static void JNICALL on_vm_death(jvmtiEnv *jvmti, JNIEnv *jni)
{
    pthread_mutex_lock(&control_lock);
    stop_thread();
    pthread_mutex_unlock(&control_lock);
}

/* One environment serves all runs, since a callback may be under way whenever one ends. */
static enum java_outcome connect_to_vm(JavaVM *vm)
{
    static const jvmtiCapabilities needed = {.can_get_source_file_name = 1,
                                             .can_get_line_numbers = 1,
                                             .can_generate_compiled_method_load_events = 1,
                                             .can_generate_garbage_collection_events = 1,
                                             .can_generate_monitor_events = 1};
    static const jvmtiEventCallbacks callbacks = {.VMInit = on_vm_init,
                                                  .VMDeath = on_vm_death,
                                                  .ThreadStart = threads_on_start,
                                                  .ThreadEnd = threads_on_end,
                                                  .ClassLoad = (jvmtiEventClassLoad)ignore,
                                                  .ClassPrepare = on_class_prepare,
                                                  .CompiledMethodLoad = (jvmtiEventCompiledMethodLoad)ignore,
                                                  .Breakpoint = breakpoints_on_hit,
                                                  .MonitorContendedEnter = locks_on_contention,
                                                  .MonitorContendedEntered = locks_on_entry,
                                                  .MonitorWait = locks_on_wait,
                                                  .MonitorWaited = locks_on_waited,
                                                  .GarbageCollectionStart = on_collection_start,
                                                  .GarbageCollectionFinish = on_collection_finish,
                                                  .SampledObjectAlloc = allocations_on_sample};
    agent.vm = vm;
    if (!agent.jvmti && (*vm)->GetEnv(vm, (void **)&agent.jvmti, JVMTI_VERSION_1_2))
        return JAVA_NOT_READY;
    if (JVMTI(AddCapabilities, &needed) || JVMTI(SetEventCallbacks, &callbacks, sizeof callbacks))
        return JAVA_NOT_HOTSPOT;
    agent_set_event(JVMTI_EVENT_VM_DEATH, true);
    return JAVA_STARTED;
}

static bool parse_settings(char *options, struct java_settings *settings)
{
    if (!options || !*options)
        return false;
    settings->flags = (unsigned)strtoul(options, &options, 10);
    settings->period_ns = strtoll(options + !!*options, &options, 10);
    settings->frameless_period_ns = strtoll(options + !!*options, &options, 10);
    settings->alloc_interval_bytes = strtoll(options + !!*options, &options, 10);
    snprintf(settings->method, sizeof settings->method, "%s", options + !!*options);
    return settings->period_ns > 0;
}

/* A failure here would end the JVM, so there is none. The recorder notices an agent that stays silent. */
JNIEXPORT jint JNICALL Agent_OnLoad(JavaVM *vm, char *options, void *reserved)
{
    if (parse_settings(options, &launch_settings) && connect_to_vm(vm) == JAVA_STARTED) {
        if (*launch_settings.method)
            breakpoints_claim();
        agent_set_event(JVMTI_EVENT_VM_INIT, true);
    }
    return JNI_OK;
}

JNIEXPORT jint JNICALL Agent_OnAttach(JavaVM *vm, char *options, void *reserved)
{
    struct java_settings settings;
    enum java_outcome outcome = outbox_find_probe();
    if (outcome == JAVA_STARTED && parse_settings(options, &settings) &&
        (outcome = connect_to_vm(vm)) == JAVA_STARTED)
        outcome = start_thread(&settings);
    return (jint)outcome;
}
