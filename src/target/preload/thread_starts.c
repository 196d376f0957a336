/* Logs the start function of each new thread. The thread itself runs none of our code. */
#include "wire/thread_starts.h"
#include "target/preload/services.h"

#include <pthread.h>
#include <stdatomic.h>
#include <threads.h>
#include <time.h>

EXPORTED volatile struct thread_start judder_thread_starts[THREAD_STARTS];

static int64_t now_ns(void)
{
    struct timespec now = {0};
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

/* A thread's clock is made from its id, and takes no system call to get. */
static int64_t own_tid(void)
{
    clockid_t clock = 0;
    pthread_getcpuclockid(pthread_self(), &clock);
    return ~(clock >> 3);
}

static volatile struct thread_start *log_call(uintptr_t function)
{
    static atomic_uint count;
    volatile struct thread_start *start = &judder_thread_starts[count++ % THREAD_STARTS];
    start->called_ns = INT64_MAX; /* so that no reader takes a half-written entry */
    start->returned_ns = 0;
    start->function = function;
    start->creator = own_tid();
    start->called_ns = now_ns();
    return start;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's names are reserved ones */
EXPORTED int pthread_create(pthread_t *id, const pthread_attr_t *attributes, void *(*run)(void *),
                            void *argument)
{
    volatile struct thread_start *start = log_call((uintptr_t)run);
    int rc = NEXT(pthread_create)(id, attributes, run, argument);
    start->returned_ns = now_ns();
    return rc;
}

EXPORTED int thrd_create(thrd_t *id, thrd_start_t run, void *argument)
{
    volatile struct thread_start *start = log_call((uintptr_t)run);
    int rc = NEXT(thrd_create)(id, run, argument);
    start->returned_ns = now_ns();
    return rc;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
