#include "jvm/queue.h"
#include "jvm/threads.h"
#include "jvm/walk.h"
#include "wire/timer_ring.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#define BELOW_ANY_TICK_NS (100 * MICROSECOND_NS)

/* The last two bits of the kernel's id for a thread's clock. */
enum thread_clock {
    TICKS_IN_ANY_MODE = 0,
    TICKS_IN_USER_MODE = 1,
    SCHEDULED_TIME = 2,
};

static struct sigaction earlier_action;
static rlim_t fd_limit;

static clockid_t clock_of(pid_t tid, enum thread_clock clock)
{
    return (clockid_t)(~(unsigned)tid << 3 | 4 | clock);
}

static int64_t read_clock(pid_t tid, enum thread_clock clock)
{
    struct timespec time;
    return clock_gettime(clock_of(tid, clock), &time) ? -1 : time.tv_sec * SECOND_NS + time.tv_nsec;
}

int64_t cpu_time_ns(pid_t tid)
{
    return read_clock(tid, SCHEDULED_TIME);
}

static int64_t kernel_time_ns(pid_t tid)
{
    return read_clock(tid, TICKS_IN_ANY_MODE) - read_clock(tid, TICKS_IN_USER_MODE);
}

static void take_sample(struct java_thread *thread, void *context, int64_t periods, enum java_mode mode)
{
    struct walk walk = thread->jni ? walk_stack(thread->jni, context, thread->scratch)
                                   : (struct walk){0, JAVA_NATIVE_THREAD};
    queue_put(&(struct event){{JAVA_SAMPLE, thread->tid, agent_now_ns(), periods, walk.gap, .detail = mode},
                              .frames = thread->scratch,
                              .depth = walk.depth});
}

static bool follows_system_call(const ucontext_t *context)
{
#ifdef __x86_64__
    uintptr_t address = (uintptr_t)context->uc_mcontext.gregs[REG_RIP];
    return address % 4096 >= 2 && !memcmp((const char *)address - 2, "\x0f\x05", 2);
#else
    return true;
#endif
}

static void take_tick(struct java_thread *thread, void *context)
{
    struct cpu_clocks *clocks = &thread->clocks, before = *clocks;
    struct rusage usage = {0};
    getrusage(RUSAGE_THREAD, &usage);
    clocks->faults = usage.ru_minflt + usage.ru_majflt;
    clocks->kernel_ns = kernel_time_ns(0);
    /* What else brings a thread into the kernel is mostly these very signals. */
    enum java_mode mode = clocks->kernel_ns <= before.kernel_ns ? JAVA_IN_USER_MODE
                          : follows_system_call(context)        ? JAVA_IN_KERNEL
                          : clocks->faults != before.faults     ? JAVA_IN_FAULT
                                                                : JAVA_IN_USER_MODE;
    if (clocks->event_fd < 0)
        clocks->unsampled_ns += (clocks->cpu_ns = cpu_time_ns(0)) - before.cpu_ns;
    else if (mode != JAVA_IN_USER_MODE)
        clocks->unsampled_ns += clocks->kernel_ns - before.kernel_ns;
    int64_t periods = clocks->unsampled_ns / agent.wishes.period_ns;
    clocks->unsampled_ns %= agent.wishes.period_ns;
    if (periods > 0)
        take_sample(thread, context, periods, mode);
}

static void take_overflow(struct java_thread *thread, void *context)
{
    if (!thread->clocks.has_fired)
        ioctl(thread->clocks.event_fd, PERF_EVENT_IOC_PERIOD, &agent.wishes.period_ns);
    thread->clocks.has_fired = true;
    take_sample(thread, context, 1, JAVA_IN_USER_MODE);
}

/* The signal is that of judder's other timers, so that one handler never interrupts the other and hides the
 * thread's registers from it. */
static void on_signal(int signal, siginfo_t *info, void *context)
{
    int callers_errno = errno;
    bool is_tick = info->si_code == SI_TIMER && info->si_value.sival_ptr == &earlier_action;
    bool is_overflow = info->si_code == POLL_IN;
    struct java_thread *thread = is_tick || is_overflow ? threads_enter() : NULL;
    if (thread) {
        is_overflow = is_overflow && info->si_fd == thread->clocks.event_fd;
        if (is_tick)
            take_tick(thread, context);
        else if (is_overflow)
            take_overflow(thread, context);
        threads_leave(thread);
    }
    errno = callers_errno;
    if (is_tick || (thread && is_overflow) || earlier_action.sa_handler == SIG_DFL ||
        earlier_action.sa_handler == SIG_IGN)
        return;
    if (earlier_action.sa_flags & SA_SIGINFO)
        earlier_action.sa_sigaction(signal, info, context);
    else
        earlier_action.sa_handler(signal);
}

/* The handler stays for good, since a later one may pass signals on to it. */
void cpu_prepare(void)
{
    static bool is_installed;
    struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_RESTART};
    if (agent_wants(JAVA_WANTS_SAMPLES) && !is_installed)
        is_installed = !sigaction(TIMER_SIGNAL, &action, &earlier_action);
    struct rlimit files = {0};
    getrlimit(RLIMIT_NOFILE, &files);
    fd_limit = files.rlim_cur;
}

/* The upper half of the descriptors is left to the program. */
static int open_event(pid_t tid, int64_t first_period_ns)
{
    struct perf_event_attr event = {.size = sizeof event,
                                    .type = PERF_TYPE_SOFTWARE,
                                    .config = PERF_COUNT_SW_CPU_CLOCK,
                                    .sample_period = (uint64_t)first_period_ns,
                                    .disabled = 1,
                                    .exclude_kernel = 1,
                                    .exclude_hv = 1};
    int fd = (int)syscall(SYS_perf_event_open, &event, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
    if (fd < 0 ||
        ((rlim_t)fd < fd_limit / 2 && !fcntl(fd, F_SETOWN_EX, &(struct f_owner_ex){F_OWNER_TID, tid}) &&
         !fcntl(fd, F_SETSIG, TIMER_SIGNAL) && !fcntl(fd, F_SETFL, O_ASYNC)))
        return fd;
    close(fd);
    return -1;
}

void cpu_start(struct cpu_clocks *clocks, pid_t tid)
{
    *clocks = (struct cpu_clocks){.event_fd = -1};
    if (!agent_wants(JAVA_WANTS_SAMPLES))
        return;
    /* The first period is a random part of one, or threads that live for less would never be sampled. */
    int64_t period_ns = agent.wishes.period_ns,
            head_start_ns =
                (int64_t)((wire_monotonic_ns() * UINT64_C(0x9e3779b97f4a7c15) >> 32) % (uint64_t)period_ns);
    *clocks = (struct cpu_clocks){
        agent_wants(JAVA_MAY_USE_PERF) ? open_event(tid, MAX(period_ns - head_start_ns, BELOW_ANY_TICK_NS))
                                       : -1,
        .cpu_ns = cpu_time_ns(tid), .kernel_ns = kernel_time_ns(tid), .unsampled_ns = head_start_ns};
    if (clocks->event_fd >= 0)
        ioctl(clocks->event_fd, PERF_EVENT_IOC_ENABLE, 0);
    struct sigevent target = {.sigev_notify = SIGEV_THREAD_ID,
                              .sigev_signo = TIMER_SIGNAL,
                              .sigev_value.sival_ptr = &earlier_action};
    target._sigev_un._tid = tid;
    clocks->has_timer = !timer_create(clock_of(tid, SCHEDULED_TIME), &target, &clocks->timer);
    if (clocks->has_timer)
        timer_settime(clocks->timer, 0, &(struct itimerspec){{0, BELOW_ANY_TICK_NS}, {0, BELOW_ANY_TICK_NS}},
                      NULL);
}

void cpu_stop(struct cpu_clocks *clocks)
{
    if (clocks->has_timer)
        timer_delete(clocks->timer);
    if (clocks->event_fd >= 0) {
        ioctl(clocks->event_fd, PERF_EVENT_IOC_DISABLE, 0); /* a forked child may keep it open */
        close(clocks->event_fd);
    }
}
