/* What the files of the preloaded library share. */
#ifndef JUDDER_TARGET_CPU_TIMERS_PRELOAD_WRAPPING_H
#define JUDDER_TARGET_CPU_TIMERS_PRELOAD_WRAPPING_H

#include "target/cpu_timers/system_calls.h"
#include "target/cpu_timers/timers.h"
#include "target/preload/exports.h"

#include <dlfcn.h>

#define EXPORTED __attribute__((visibility("default")))

/* Gives the file NEXT(function). It is looked up at the start, to spare signal handlers the search,
 * or on demand, since another library's constructor may call before ours has run. */
#define WRAPS(function)                                               \
    static void *_Atomic next_##function;                             \
    __attribute__((constructor)) static void look_up_##function(void) \
    {                                                                 \
        next_function(&next_##function, #function);                   \
    }
#define NEXT(function) ((__typeof__(&function))next_function(&next_##function, #function))

/* Not by RTLD_NEXT, which before glibc 2.36 gives a function's oldest version. */
static inline void *next_function(void *_Atomic *cache, const char *name)
{
    if (!*cache)
        *cache = next_function_beside(name, name);
    return *cache;
}

/* Turns the result of a raw call into libc's kind. */
static inline long with_errno(long result)
{
    if (result >= 0 || result < -4095)
        return result;
    errno = (int)-result;
    return -1;
}

/* threads.c */
extern __attribute__((tls_model("initial-exec"))) _Thread_local struct timed_thread *own_thread;

/* Returns whether this process has reached the ring, though it may not be sampled. */
bool threads_connect(void);

/* Ends sampling in this process and its later forks. */
void threads_quit(enum timer_loss loss);

/* signal_stacks.c */
void signal_stacks_lend(struct timed_thread *thread);
void signal_stacks_take_back(const struct timed_thread *thread);
long signal_stacks_change(const stack_t *stack, stack_t *old);

/* handlers.c */
void handlers_divert_all(void);
void handlers_restore_all(void);
void handlers_note_change(int number);
void handlers_hide_detour(int number, struct kernel_action *action);

/* late_signals.c */

/* After the timers are gone. Without a look into /proc, a sleeping thread cannot be told from a preempted
 * one, so it then waits only briefly. */
void late_signals_await(bool may_look);

/* user_dispatch.c */

/* Comes before a thread has the kernel turn its system calls into signals, but for those made in a range. */
void user_dispatch_prepare_for(long mode, uintptr_t start, size_t bytes);

/* filters.c */
struct sock_fprog;

/* Comes before a filter is installed. NULL stands for a sandbox that leaves us nothing. */
void filters_prepare_for(const struct sock_fprog *filter);

/* Whether the program has installed none of its own, which might forbid any call. */
bool filters_are_inherited(void);

/* Returns bits of enum timer_verdict. */
unsigned filters_judge_inherited(void);

#endif
