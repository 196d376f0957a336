/* Threads of the sampler's own, which take no signals and are left out of its samples. */
#ifndef JUDDER_RECORD_SOURCES_SAMPLER_OWN_THREAD_H
#define JUDDER_RECORD_SOURCES_SAMPLER_OWN_THREAD_H

#include "base/thread.h"
#include "record/sources/sampler/sample_batch.h"

#include <time.h>

/* `name` starts with OWN_THREAD_PREFIX. Having no room for a thread is treated like having no memory. */
static inline pthread_t own_thread_start(const char *name, void *(*run)(void *), void *argument)
{
    pthread_t thread;
    if (thread_start(&thread, run, argument))
        memory_run_out();
    pthread_setname_np(thread, name);
    return thread;
}

static inline void wait_until_ns(pthread_cond_t *condition, pthread_mutex_t *lock, int64_t monotonic_ns)
{
    pthread_cond_clockwait(condition, lock, CLOCK_MONOTONIC,
                           &(struct timespec){monotonic_ns / 1000000000, monotonic_ns % 1000000000});
}

#endif
