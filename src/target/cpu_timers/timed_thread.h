/* What each sampled thread has: a timer, and an alternate signal stack of ours, so that the kernel writes
 * nothing to a stack of the program's. These are reused and never unmapped, so a late signal finds them
 * intact. */
#ifndef JUDDER_TARGET_CPU_TIMERS_TIMED_THREAD_H
#define JUDDER_TARGET_CPU_TIMERS_TIMED_THREAD_H

#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum {
    NO_TIMER = -1
};

struct timed_thread {
    struct timed_thread *self, *next;
    const void *owner;
    atomic_bool is_taken;
    _Atomic int timer;
    pid_t pid, tid;
    uint64_t image; /* these four are for sample.c */
    int64_t timed_ns;
    bool has_samples, has_windows_stack;
    /* The thread's ordinary stack ends at its descriptor. The first thread's is elsewhere, and has 0 here. */
    uintptr_t own_stack_end;
    size_t own_stack_bytes;

    /* Only for the preloaded library. */
    stack_t programs_stack; /* what the program believes its alternate stack to be */
    uint64_t waiting_mask;  /* of its last sigsuspend(), ppoll() or the like */
    union {
        void *(*run)(void *);
        int (*run_c11)(void *);
    };
    void *argument;
};

extern struct timed_thread *_Atomic timed_threads;
extern _Atomic unsigned timed_thread_count;

/* Returns NULL if there is no memory. Clearing `is_taken` gives it back. */
struct timed_thread *timed_thread_take(void);

stack_t timed_thread_stack(const struct timed_thread *thread);

/* Returns NULL if the stack is not one of ours. */
struct timed_thread *timed_thread_of_stack(const stack_t *stack);

/* Memory that mlockall(MCL_FUTURE) neither locks nor counts, after a guard page. Returns NULL on failure. */
void *map_unlocked(size_t bytes);

static inline bool is_on_stack(const stack_t *stack, uintptr_t sp)
{
    return sp > (uintptr_t)stack->ss_sp && sp - (uintptr_t)stack->ss_sp <= stack->ss_size;
}

#endif
