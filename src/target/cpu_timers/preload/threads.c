/* Preloaded where perf events are denied: reaches the ring, and gives every thread a CPU timer. */
#include "target/cpu_timers/lanes.h"
#include "target/cpu_timers/preload/wrapping.h"
#include "target/cpu_timers/sample.h"
#include "target/probe/shared_file.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <threads.h>

WRAPS(pthread_create)
WRAPS(thrd_create)
WRAPS(dlclose)

__attribute__((tls_model("initial-exec"))) _Thread_local struct timed_thread *own_thread;
static pthread_key_t thread_key;
static pid_t sampled_pid; /* 0: this process never was */
static atomic_bool has_copy_quit;

/* A child of vfork() shares these variables, and one of a bare clone() has not run our fork handler. */
static bool enter(void)
{
    if (!sampled_pid || !timers_enter())
        return false;
    if (!has_copy_quit || RAW_CALL(SYS_getpid) == sampled_pid)
        return true;
    timers_leave();
    return false;
}

void threads_quit(enum timer_loss loss)
{
    if (!enter())
        return;
    bool is_copy = RAW_CALL(SYS_getpid) != sampled_pid;
    timers_leave();
    timers_note_loss(loss);
    if (is_copy) {
        has_copy_quit = true;
        return;
    }
    timers_quit();
    /* Only a thread itself can give up its stack, and while one has ours the handlers need their detour. */
    for (const struct timed_thread *thread = timed_threads; thread; thread = thread->next)
        if (thread->is_taken && thread != own_thread)
            return;
    if (own_thread)
        signal_stacks_take_back(own_thread);
    handlers_restore_all();
}

static void start_own_timer(struct timed_thread *thread)
{
    thread->pid = (pid_t)RAW_CALL(SYS_getpid);
    thread->tid = (pid_t)RAW_CALL(SYS_gettid);
    uint64_t blocked = 0;
    RAW_CALL(SYS_rt_sigprocmask, SIG_BLOCK, NULL, &blocked, sizeof blocked);
    /* A blocked signal would stay pending, and interrupt the first call that unblocks it. */
    if (blocked & SIGNAL_BIT(TIMER_SIGNAL) || !timers_take_signal())
        timers_note_loss(TIMER_LOSS_SIGNALS);
    else if (timers_header->period_ns)
        timers_start(thread);
}

static void begin_thread(struct timed_thread *thread)
{
    if (!enter())
        return;
    own_thread = thread;
    thread->own_stack_end = thread->own_stack_bytes ? (uintptr_t)pthread_self() : 0;
    pthread_setspecific(thread_key, thread);
    signal_stacks_lend(thread);
    start_own_timer(thread);
    timers_leave();
}

static void end_thread(void *argument)
{
    struct timed_thread *thread = argument;
    if (!enter())
        return;
    bool was_timed = thread->timer != NO_TIMER;
    timers_stop(thread);
    if (was_timed)
        sample_take_last(thread);
    signal_stacks_take_back(thread);
    own_thread = NULL;
    thread->is_taken = false;
    timers_leave();
}

/* exit() runs no destructor of a thread's. The timer goes on, since other libraries may have work left. */
__attribute__((destructor)) static void tell_of_exit(void)
{
    if (!own_thread || own_thread->timer == NO_TIMER || !enter())
        return;
    if (RAW_CALL(SYS_getpid) == own_thread->pid)
        sample_take_last(own_thread);
    timers_leave();
}

static void continue_in_child(void)
{
    timers_forget_parent(own_thread);
    if (has_copy_quit)
        timers_quit();
    if (!enter())
        return;
    sampled_pid = (pid_t)RAW_CALL(SYS_getpid);
    lanes_note_fork();
    if (own_thread)
        start_own_timer(own_thread);
    timers_leave();
}

static struct timer_header *map_header(struct reached_file file)
{
    if (file.bytes != sizeof(struct timer_ring))
        return NULL;
    long header = RAW_CALL(SYS_mmap, NULL, TIMER_PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, file.fd);
    return header < 0 ? NULL : (struct timer_header *)header;
}

static void begin_process(int fd)
{
    unsigned verdict = filters_judge_inherited();
    if (verdict & TIMER_FORBIDS_SAMPLING) {
        timers_quit();
        timers_note_loss(TIMER_LOSS_FILTER);
        return;
    }
    sample_must_not_read = verdict & TIMER_FORBIDS_READING;
    struct timed_thread *thread = lanes_map_first(timers_header, fd) ? timed_thread_take() : NULL;
    if (!thread || pthread_key_create(&thread_key, end_thread) ||
        pthread_atfork(NULL, NULL, continue_in_child)) {
        timers_note_loss(TIMER_LOSS_RESOURCES);
        return;
    }
    sampled_pid = (pid_t)RAW_CALL(SYS_getpid);
    handlers_divert_all();
    begin_thread(thread);
}

bool threads_connect(void)
{
    static atomic_flag has_tried = ATOMIC_FLAG_INIT;
    const char *locator = atomic_flag_test_and_set(&has_tried) ? NULL : secure_getenv(TIMER_RING_VARIABLE);
    if (locator) {
        int callers_errno = errno;
        struct reached_file file = judder_shared_file_open(locator);
        timers_header = map_header(file);
        if (timers_header && timers_header->period_ns)
            begin_process(file.fd);
        judder_shared_file_close(file);
        errno = callers_errno;
    }
    return timers_header;
}

__attribute__((constructor)) static void connect_at_start(void)
{
    threads_connect();
}

/* The new thread's orders travel in its record, since malloc() there would map an arena. */
static struct timed_thread *prepare_thread(const pthread_attr_t *attributes, void *argument)
{
    if (!threads_connect() || !enter())
        return NULL;
    lanes_move_on();
    struct timed_thread *thread = timed_thread_take();
    timers_leave();
    if (!thread) {
        timers_note_loss(TIMER_LOSS_RESOURCES);
        return NULL;
    }
    pthread_attr_t defaults;
    size_t stack_bytes = 0; /* ThreadSanitizer would take a write to a reused record for a race */
    pthread_attr_init(&defaults);
    pthread_attr_getstacksize(attributes ? attributes : &defaults, &stack_bytes);
    pthread_attr_destroy(&defaults);
    thread->own_stack_bytes = stack_bytes;
    thread->argument = argument;
    return thread;
}

/* glibc has installed its own handler if that was its first thread. It ignores our signals meanwhile. */
static int after_new_thread(int result)
{
    if (enter()) {
        timers_take_signal();
        timers_leave();
    }
    return result;
}

static void *run_with_timer(void *argument)
{
    struct timed_thread *thread = argument;
    begin_thread(thread);
    return thread->run(thread->argument);
}

static int run_c11_with_timer(void *argument)
{
    struct timed_thread *thread = argument;
    begin_thread(thread);
    return thread->run_c11(thread->argument);
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's names are reserved ones */
EXPORTED int pthread_create(pthread_t *id, const pthread_attr_t *attributes, void *(*run)(void *),
                            void *argument)
{
    struct timed_thread *thread = prepare_thread(attributes, argument);
    if (!thread)
        return after_new_thread(NEXT(pthread_create)(id, attributes, run, argument));
    thread->run = run;
    int rc = NEXT(pthread_create)(id, attributes, run_with_timer, thread);
    if (rc)
        thread->is_taken = false;
    return after_new_thread(rc);
}

EXPORTED int thrd_create(thrd_t *id, thrd_start_t run, void *argument)
{
    struct timed_thread *thread = prepare_thread(NULL, argument);
    if (!thread)
        return after_new_thread(NEXT(thrd_create)(id, run, argument));
    thread->run_c11 = run;
    int rc = NEXT(thrd_create)(id, run_c11_with_timer, thread);
    if (rc != thrd_success)
        thread->is_taken = false;
    return after_new_thread(rc);
}

EXPORTED int dlclose(void *library)
{
    int rc = NEXT(dlclose)(library);
    if (timers_header)
        timers_header->unloads++;
    return rc;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

/* These start threads inside libc. Each takes up to four integers or pointers. */
#define STARTS_THREADS(function, look_up)                                                               \
    EXPORTED int wrap_##function(long a, long b, long c, long d) __asm__(#function);                    \
    int wrap_##function(long a, long b, long c, long d)                                                 \
    {                                                                                                   \
        static void *_Atomic next;                                                                      \
        return after_new_thread(((__typeof__(&wrap_##function))look_up(&next, #function))(a, b, c, d)); \
    }

/* Before glibc 2.34 this is a library of its own, which the program may have loaded privately. */
static void *next_in_libanl(void *_Atomic *cache, const char *name)
{
    if (!*cache && !next_function_beside("gnu_get_libc_version", name))
        dlopen("libanl.so.1", RTLD_LAZY); /* so that it stays */
    return next_function(cache, name);
}

STARTS_THREADS(timer_create, next_function)
STARTS_THREADS(mq_notify, next_function)
STARTS_THREADS(aio_read, next_function)
STARTS_THREADS(aio_read64, next_function)
STARTS_THREADS(aio_write, next_function)
STARTS_THREADS(aio_write64, next_function)
STARTS_THREADS(aio_fsync, next_function)
STARTS_THREADS(aio_fsync64, next_function)
STARTS_THREADS(lio_listio, next_function)
STARTS_THREADS(lio_listio64, next_function)
STARTS_THREADS(getaddrinfo_a, next_in_libanl)
