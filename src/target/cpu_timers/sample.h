/* Takes samples of the calling thread, without anything that is unsafe in a signal handler. */
#ifndef JUDDER_TARGET_CPU_TIMERS_SAMPLE_H
#define JUDDER_TARGET_CPU_TIMERS_SAMPLE_H

#include "target/cpu_timers/timed_thread.h"

#include <ucontext.h>

extern atomic_bool sample_must_not_read; /* a filter forbids process_vm_readv() */

/* Just before the thread's timer starts. */
void sample_prepare(struct timed_thread *thread);

/* Returns false if the ring is full. */
bool sample_take(struct timed_thread *thread, const ucontext_t *context);

/* Tells of the calling thread as it ends, which may be before its first tick. */
void sample_take_last(const struct timed_thread *thread);

static inline uintptr_t stack_pointer_of(const ucontext_t *context)
{
#ifdef __x86_64__
    return (uintptr_t)context->uc_mcontext.gregs[REG_RSP];
#else
    return (void)context, 0;
#endif
}

#endif
