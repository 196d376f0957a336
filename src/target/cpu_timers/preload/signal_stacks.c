/* A thread has one alternate signal stack, and the kernel has ours. This keeps the program's in the kernel's
 * place, and handlers.c runs the program's handlers on it. */
#include "target/cpu_timers/preload/wrapping.h"

enum {
    KERNELS_LEAST_BYTES = 2048
};

#define DISARMS_ITSELF INT32_MIN /* SS_AUTODISARM */

static const stack_t no_stack = {.ss_flags = SS_DISABLE};

/* The calling thread's record, if the kernel has its stack. Asking the kernel is right in any kind of thread.
 */
static struct timed_thread *lender(void)
{
    stack_t current = {0};
    return timers_header && !RAW_CALL(SYS_sigaltstack, NULL, &current) ? timed_thread_of_stack(&current)
                                                                       : NULL;
}

void signal_stacks_lend(struct timed_thread *thread)
{
    stack_t ours = timed_thread_stack(thread);
    thread->programs_stack = no_stack;
    RAW_CALL(SYS_sigaltstack, &ours, &thread->programs_stack);
}

void signal_stacks_take_back(const struct timed_thread *thread)
{
    if (lender() == thread)
        RAW_CALL(SYS_sigaltstack, &thread->programs_stack);
}

/* A child of vfork() must not write to its parent's record. It has no timer, and can have the real thing. */
static bool is_in_copy(const struct timed_thread *thread)
{
    if (!timers_enter())
        return false;
    bool is_copy = RAW_CALL(SYS_getpid) != thread->pid;
    timers_leave();
    return is_copy;
}

static long set_stack(struct timed_thread *thread, stack_t stack)
{
    int mode = stack.ss_flags & ~DISARMS_ITSELF;
    if (mode && mode != SS_DISABLE && mode != SS_ONSTACK)
        return -EINVAL;
    if (mode != SS_DISABLE && stack.ss_size < KERNELS_LEAST_BYTES)
        return -ENOMEM;
    if (is_in_copy(thread))
        return RAW_CALL(SYS_sigaltstack, &stack);
    /* Only the kernel can arm such a stack again when a handler returns. */
    if (stack.ss_flags & DISARMS_ITSELF) {
        if (timers_enter()) {
            timers_stop(thread);
            timers_leave();
        }
        timers_note_loss(TIMER_LOSS_SIGNALS);
        return RAW_CALL(SYS_sigaltstack, &stack);
    }
    /* A signal in between finds no stack rather than half of one. */
    thread->programs_stack.ss_size = 0;
    atomic_signal_fence(memory_order_seq_cst);
    thread->programs_stack.ss_sp = mode == SS_DISABLE ? NULL : stack.ss_sp;
    thread->programs_stack.ss_flags = mode & SS_DISABLE;
    atomic_signal_fence(memory_order_seq_cst);
    thread->programs_stack.ss_size = mode == SS_DISABLE ? 0 : stack.ss_size;
    return 0;
}

long signal_stacks_change(const stack_t *stack, stack_t *old)
{
    struct timed_thread *thread = lender();
    if (!thread)
        return RAW_CALL(SYS_sigaltstack, stack, old);
    stack_t before = thread->programs_stack;
    if (is_on_stack(&before, (uintptr_t)__builtin_frame_address(0)))
        before.ss_flags = SS_ONSTACK;
    long rc = !stack ? 0 : before.ss_flags == SS_ONSTACK ? -EPERM : set_stack(thread, *stack);
    /* The kernel tells whether `old` can be written. */
    if (!rc && old && !(rc = RAW_CALL(SYS_sigaltstack, NULL, old)))
        *old = before;
    return rc;
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's names are reserved ones */
EXPORTED int sigaltstack(const stack_t *stack, stack_t *old)
{
    return (int)with_errno(signal_stacks_change(stack, old));
}
