#include "timers/timers.h"

#include "wire/clock.h"

#include <errno.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <ucontext.h>
#include <unistd.h>

struct sigaction timers_programs_action;
_Atomic uint64_t timers_unloads;
static struct timer_ring *_Atomic current_ring;

static void copy_registers(const ucontext_t *context, uint64_t *to)
{
#ifdef __x86_64__
    static const int order[TIMER_REGISTERS] = {REG_RAX, REG_RBX, REG_RCX, REG_RDX, REG_RSI, REG_RDI,
                                               REG_RBP, REG_RSP, REG_RIP, REG_R8,  REG_R9,  REG_R10,
                                               REG_R11, REG_R12, REG_R13, REG_R14, REG_R15};
    for (int i = 0; i < TIMER_REGISTERS; i++)
        to[i] = (uint64_t)context->uc_mcontext.gregs[order[i]];
#else
    (void)context, (void)to;
#endif
}

enum thread_clock {
    TICKS_IN_ANY_MODE = 0,
    TICKS_IN_USER_MODE = 1,
    SCHEDULED_TIME = 2,
};

/* The kernel's id for a thread's clock, as pthread_getcpuclockid() makes it. */
static clockid_t clock_of(pid_t tid, enum thread_clock clock)
{
    return (clockid_t)(~(unsigned)tid << 3 | 4 | clock);
}

static int64_t own_time_ns(enum thread_clock clock)
{
    struct timespec time = {0};
    syscall(SYS_clock_gettime, clock_of(0, clock), &time);
    return time.tv_sec * INT64_C(1000000000) + time.tv_nsec;
}

/* Raw system calls, because sanitizers wrap the library's functions and would check the whole stack. */
static void fill_slot(struct timer_slot *slot, const ucontext_t *context)
{
    enum {
        SP_POSITION = 7
    };
    struct rusage usage = {0};
    syscall(SYS_getrusage, RUSAGE_THREAD, &usage);
    struct timer_sample *sample = &slot->sample;
    *sample =
        (struct timer_sample){.pid = getpid(),
                              .tid = gettid(),
                              .time_ns = (int64_t)wire_monotonic_ns(),
                              .cpu_ns = own_time_ns(SCHEDULED_TIME),
                              .kernel_ns = own_time_ns(TICKS_IN_ANY_MODE) - own_time_ns(TICKS_IN_USER_MODE),
                              .faults = (uint64_t)(usage.ru_minflt + usage.ru_majflt)};
    sample->unloads = timers_unloads;
    copy_registers(context, sample->registers);
    /* Nobody knows where a fiber's stack ends, and this stops there without a fault. */
    long copied =
        syscall(SYS_process_vm_readv, sample->tid, &(struct iovec){slot->stack, sizeof slot->stack}, 1,
                &(struct iovec){(void *)(uintptr_t)sample->registers[SP_POSITION], sizeof slot->stack}, 1, 0);
    sample->stack_bytes = copied > 0 ? (uint64_t)copied : 0;
}

static void take_sample(struct timer_ring *ring, const ucontext_t *context)
{
    for (int slot = 0; slot < TIMER_SLOTS; slot++) {
        if (atomic_compare_exchange_strong(&ring->states[slot], &(uint32_t){TIMER_SLOT_FREE},
                                           TIMER_SLOT_WRITING)) {
            fill_slot(&ring->slots[slot], context);
            ring->states[slot] = TIMER_SLOT_FULL;
            return;
        }
    }
    ring->missed++;
}

bool timers_call_handler(struct sigaction *programs_action, int signal, siginfo_t *info, void *context)
{
    struct sigaction action = *programs_action;
    if (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN)
        return false;
    if (action.sa_flags & SA_RESETHAND)
        programs_action->sa_handler = SIG_DFL;
    if (action.sa_flags & SA_SIGINFO)
        action.sa_sigaction(signal, info, context);
    else
        action.sa_handler(signal);
    return true;
}

static void on_signal(int signal, siginfo_t *info, void *context)
{
    int callers_errno = errno;
    struct timer_ring *ring = current_ring;
    if (info->si_code != SI_TIMER || info->si_value.sival_ptr != &current_ring) {
        timers_call_handler(&timers_programs_action, signal, info, context);
    } else if (ring->period_ns) {
        take_sample(ring, context);
    } else {
        syscall(SYS_timer_settime, info->si_timerid, 0, &(struct itimerspec){0}, NULL);
    }
    errno = callers_errno;
}

bool timers_install(struct timer_ring *ring, sigaction_function *set_action)
{
    struct sigaction ours = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK},
                     old;
    current_ring = ring;
    if (set_action(TIMER_SIGNAL, &ours, &old))
        return false;
    if (old.sa_sigaction != on_signal)
        timers_programs_action = old;
    return true;
}

bool timers_start(pid_t tid, int64_t period_ns, timer_t *out)
{
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID,
                             .sigev_signo = TIMER_SIGNAL,
                             .sigev_value.sival_ptr = (void *)&current_ring};
    event._sigev_un._tid = tid;
    if (timer_create(clock_of(tid, SCHEDULED_TIME), &event, out))
        return false;
    struct timespec period = {period_ns / 1000000000, period_ns % 1000000000};
    timer_settime(*out, 0, &(struct itimerspec){period, period}, NULL);
    return true;
}
