/* Watches prctl() and syscall(), through which programs enter a sandbox or go round libc's signal functions.
 */
#include "target/cpu_timers/preload/wrapping.h"
#include "target/preload/syscall_export.h"

#include <linux/prctl.h>
#include <linux/seccomp.h>

enum {
    SET_SYSCALL_USER_DISPATCH = 59 /* older headers lack it */
};

/* Variable arguments lie where these fixed ones do. */
EXPORTED int prctl(int option, long a, long b, long c, long d);

WRAPS(prctl)

__attribute__((used)) static void *_Atomic next_syscall;

__attribute__((constructor)) static void look_up_syscall(void)
{
    next_function(&next_syscall, "syscall");
}

static void before_prctl(int option, long mode, long address, long bytes)
{
    if (option == PR_SET_SECCOMP && mode == SECCOMP_MODE_FILTER && address)
        filters_prepare_for((const void *)address);
    else if (option == PR_SET_SECCOMP && mode == SECCOMP_MODE_STRICT)
        filters_prepare_for(NULL);
    else if (option == SET_SYSCALL_USER_DISPATCH && mode)
        user_dispatch_prepare_for(mode, (uintptr_t)address, (size_t)bytes);
}

/* libseccomp learns what the kernel can do from calls that must fail. */
static void before_seccomp(unsigned operation, unsigned flags, long filter)
{
    if (operation == SECCOMP_SET_MODE_FILTER ? filter
                                             : operation == SECCOMP_SET_MODE_STRICT && !flags && !filter)
        filters_prepare_for((const void *)filter);
}

static long change_action(int number, long action, struct kernel_action *old, long mask_bytes)
{
    if (number == TIMER_SIGNAL && action)
        threads_quit(TIMER_LOSS_SIGNALS);
    long rc = RAW_CALL(SYS_rt_sigaction, number, action, old, mask_bytes);
    if (!rc && old)
        handlers_hide_detour(number, old);
    if (!rc && action)
        handlers_note_change(number);
    return rc;
}

/* The timer rests while its signal is blocked, or that would stay pending for the program to find. */
static void before_mask_change(int how, const uint64_t *mask)
{
    if (!own_thread || !timers_enter())
        return;
    if (is_page_readable((uintptr_t)mask) && (how == SIG_SETMASK || *mask & SIGNAL_BIT(TIMER_SIGNAL)))
        timers_set_running(own_thread, how == SIG_UNBLOCK || !(*mask & SIGNAL_BIT(TIMER_SIGNAL)));
    timers_leave();
}

int prctl(int option, long a, long b, long c, long d)
{
    before_prctl(option, a, b, c);
    return NEXT(prctl)(option, a, b, c, d);
}

__attribute__((used)) static long wrap_syscall(long number, long a, long b, long c, long d, long e, long f)
{
    if (number == SYS_sigaltstack)
        return with_errno(signal_stacks_change((const stack_t *)a, (stack_t *)b));
    if (number == SYS_rt_sigaction)
        return with_errno(change_action((int)a, b, (struct kernel_action *)c, d));
    if (number == SYS_rt_sigprocmask)
        before_mask_change((int)a, (const uint64_t *)b);
    if (number == SYS_prctl)
        before_prctl((int)a, b, c, d);
    if (number == SYS_seccomp)
        before_seccomp((unsigned)a, (unsigned)b, c);
    /* An allocator may call this as it starts, when dlsym() cannot be used yet. */
    __typeof__(&wrap_syscall) next = (__typeof__(&wrap_syscall))next_syscall;
    return next ? next(number, a, b, c, d, e, f) : with_errno(raw_call(number, a, b, c, d, e, f));
}

EXPORT_SYSCALL(wrap_syscall, next_syscall,
               WRAP_CALL(SYS_sigaltstack) WRAP_CALL(SYS_rt_sigaction) WRAP_CALL(SYS_rt_sigprocmask)
                   WRAP_CALL(SYS_prctl) WRAP_CALL(SYS_seccomp));
