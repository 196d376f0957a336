#include "target/jvm_agent/signals.h"

#include "target/cpu_timers/system_calls.h"
#include "target/cpu_timers/timed_thread.h"
#include "wire/timer_ring.h"

#include <unistd.h>

/* A goroutine's stack has no room for a handler, so a thread's alternate stack is used where it has one. */
#define HANDLER_FLAGS (SA_SIGINFO | SA_RESTART | SA_ONSTACK)

static sample_handler *on_tick, *on_overflow;
static struct kernel_action earlier_action;

/* judder's other timers share the signal, and look at this to see that it is not theirs. */
static struct timed_thread timer_value;

static void on_timer_signal(int signal, siginfo_t *info, void *context)
{
    if (info->si_code == SI_TIMER && info->si_value.sival_ptr == &timer_value)
        on_tick(info, context);
    else
        earlier_action.full_handler(signal, info, context);
}

/* sigaction() refuses this signal. The other timers take a syscall() for the program's, and then give up. */
static bool change_timer_action(const struct kernel_action *action, struct kernel_action *old)
{
    long rc = raw_sigaction(TIMER_SIGNAL, action, old);
    return !(rc == -ENOSYS ? syscall(SYS_rt_sigaction, TIMER_SIGNAL, action, old, sizeof old->mask) : rc);
}

bool signals_take_for_timers(sample_handler *handler)
{
    if (on_tick)
        return true;
    /* glibc has had a handler here since its second thread, and ours returns by the same restorer. */
    if (!change_timer_action(NULL, &earlier_action) || !(earlier_action.flags & SA_SIGINFO))
        return false;
    on_tick = handler;
    if (!change_timer_action(&(struct kernel_action){.full_handler = on_timer_signal,
                                                     .flags = earlier_action.flags | HANDLER_FLAGS,
                                                     .restorer = earlier_action.restorer,
                                                     .mask = UINT64_MAX},
                             NULL))
        on_tick = NULL;
    return on_tick;
}

struct sigevent signals_timer_event(pid_t tid)
{
    struct sigevent event = {
        .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = TIMER_SIGNAL, .sigev_value.sival_ptr = &timer_value};
    event._sigev_un._tid = tid;
    return event;
}

static void on_borrowed_signal(int signal, siginfo_t *info, void *context)
{
    if (info->si_code == POLL_IN)
        on_overflow(info, context);
}

static bool has_action(sighandler_t handler)
{
    struct sigaction action;
    return !sigaction(BORROWED_SIGNAL, NULL, &action) && action.sa_handler == handler;
}

/* Another thread may set an action at any moment, and that one must stay. */
static bool replace_action(sighandler_t expected, const struct sigaction *action)
{
    struct sigaction old;
    if (!has_action(expected) || sigaction(BORROWED_SIGNAL, action, &old))
        return false;
    if (old.sa_handler != expected)
        sigaction(BORROWED_SIGNAL, &old, NULL);
    return old.sa_handler == expected;
}

static struct sigaction borrowers_action(void)
{
    struct sigaction action = {.sa_sigaction = on_borrowed_signal, .sa_flags = HANDLER_FLAGS};
    /* Not sigfillset(), which leaves out the timers' signal. That would then find this handler's registers.
     */
    action.sa_mask.__val[0] = ~SIGNAL_BIT(SIGSEGV);
    return action;
}

bool signals_borrow(sample_handler *handler)
{
    /* A program that waits for the signal has blocked it in all its threads, and the caller inherits that. */
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    struct sigaction action = borrowers_action();
    on_overflow = handler;
    return !sigismember(&blocked, BORROWED_SIGNAL) && replace_action(SIG_DFL, &action);
}

bool signals_is_borrowed(void)
{
    return has_action(borrowers_action().sa_handler);
}

void signals_give_back(void)
{
    replace_action(borrowers_action().sa_handler, &(struct sigaction){.sa_handler = SIG_DFL});
}
