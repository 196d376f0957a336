#include "target/cpu_timers/system_calls.h"
#include "target/jvm_agent/outbox.h"
#include "target/jvm_agent/queue.h"
#include "target/jvm_agent/signals.h"
#include "target/jvm_agent/spare_stack.h"
#include "target/jvm_agent/threads.h"
#include "target/jvm_agent/walk.h"

#include <fcntl.h>
#include <linux/perf_event.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

#define BELOW_ANY_TICK_NS (100 * MICROSECOND_NS)

/* By how many ticks the count may stray from the CPU time: for one thread, and for all that have ended. */
enum {
    STRAY_TICKS = 2,
    POOLED_TICKS = 8,
};

static int64_t tick_ns;
static int64_t pooled_ns; /* what ended threads ran and were not counted for; may be negative */
static rlim_t fd_limit;
static bool is_sampling, is_at_full_rate;
static _Atomic bool uses_events;
static _Atomic int64_t timer_period_ns; /* of threads without an event */

static int64_t read_clock(pid_t tid, enum thread_clock clock)
{
    struct timespec time;
    return clock_gettime(THREAD_CLOCK(tid, clock), &time) ? -1 : time.tv_sec * SECOND_NS + time.tv_nsec;
}

int64_t cpu_time_ns(pid_t tid)
{
    return read_clock(tid, SCHEDULED_TIME);
}

static int64_t kernel_time_ns(pid_t tid)
{
    return read_clock(tid, TICKS_IN_ANY_MODE) - read_clock(tid, TICKS_IN_USER_MODE);
}

static void put_sample(pid_t tid, int64_t periods, int64_t period_ns, enum java_mode mode, struct walk walk,
                       const jvmtiFrameInfo *frames)
{
    queue_put(&(struct event){{JAVA_SAMPLE, tid, agent_now_ns(), periods, walk.gap,
                               .period_ns = (uint32_t)period_ns, .detail = mode},
                              .frames = frames,
                              .depth = walk.depth});
}

struct walk_order {
    const struct java_thread *thread;
    void *context;
    struct walk result;
};

static void walk_thread(void *argument)
{
    struct walk_order *order = argument;
    order->result = walk_stack(order->thread->jni, order->context, order->thread->scratch);
}

static void take_sample(struct java_thread *thread, void *context, int64_t periods, int64_t period_ns,
                        enum java_mode mode)
{
    struct walk_order order = {thread, context, {0, thread->jni ? JAVA_OTHER_FAILURE : JAVA_NATIVE_THREAD}};
    if (thread->jni)
        spare_stack_call(context, walk_thread, &order);
    put_sample(thread->tid, periods, period_ns, mode, order.result, thread->scratch);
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

/* A tick stands for one tick's time, which is fair also to threads that live or run for less than that. But a
 * thread may keep in step with the ticks, so its sum is held close to the CPU time that it really had. */
static int64_t worth_of_tick_ns(int64_t uncounted_ns)
{
    int64_t stray_ns = STRAY_TICKS * tick_ns;
    return MAX(MIN(MAX(tick_ns, uncounted_ns - stray_ns), uncounted_ns + stray_ns), 0);
}

static void take_tick(struct java_thread *thread, void *context)
{
    struct cpu_clocks *clocks = &thread->clocks;
    struct rusage usage = {0};
    getrusage(RUSAGE_THREAD, &usage);
    long faults = usage.ru_minflt + usage.ru_majflt - clocks->faults;
    int64_t kernel_ns = kernel_time_ns(0) - clocks->kernel_ns;
    clocks->faults += faults;
    clocks->kernel_ns += kernel_ns;
    /* What else brings a thread into the kernel is mostly these very signals. */
    enum java_mode mode = kernel_ns <= 0                 ? JAVA_IN_USER_MODE
                          : follows_system_call(context) ? JAVA_IN_KERNEL
                          : faults                       ? JAVA_IN_FAULT
                                                         : JAVA_IN_USER_MODE;
    bool has_event = clocks->event_fd >= 0;
    int64_t period_ns = has_event ? agent.settings.period_ns : timer_period_ns;
    if (period_ns != clocks->period_ns)
        clocks->unsampled_ns %= clocks->period_ns = period_ns;
    if (!has_event) {
        int64_t worth_ns = worth_of_tick_ns(cpu_time_ns(0) - clocks->counted_ns);
        clocks->counted_ns += worth_ns;
        clocks->unsampled_ns += worth_ns;
    } else if (mode != JAVA_IN_USER_MODE) {
        clocks->unsampled_ns += kernel_ns;
    }
    int64_t periods = clocks->unsampled_ns / period_ns;
    clocks->unsampled_ns %= period_ns;
    if (periods > 0)
        take_sample(thread, context, periods, period_ns, mode);
}

static void take_overflow(struct java_thread *thread, int fd, void *context)
{
    if (fd != thread->clocks.event_fd)
        return;
    if (!atomic_exchange(&thread->clocks.has_fired, true))
        ioctl(fd, PERF_EVENT_IOC_PERIOD, &agent.settings.period_ns);
    take_sample(thread, context, 1, agent.settings.period_ns, JAVA_IN_USER_MODE);
}

static void on_signal(const siginfo_t *info, void *context)
{
    int callers_errno = errno;
    struct java_thread *thread = threads_enter();
    if (thread) {
        if (info->si_code == SI_TIMER)
            take_tick(thread, context);
        else
            take_overflow(thread, info->si_fd, context);
        threads_leave(thread);
    }
    errno = callers_errno;
}

static void report_rate(void)
{
    outbox_send(
        (struct java_record){JAVA_RATE, .amount = uses_events ? agent.settings.period_ns : timer_period_ns});
}

static void warn_of_ticks(void)
{
    outbox_warn("the program uses SIGURG, so its Java threads are sampled only at the kernel's tick rate");
}

static void go_to_full_rate(void)
{
    is_at_full_rate = true;
    if (!is_sampling)
        return;
    timer_period_ns = MAX(agent.settings.period_ns, tick_ns);
    if (agent.settings.period_ns < tick_ns && agent_wants(JAVA_MAY_USE_PERF)) {
        uses_events = signals_borrow(on_signal);
        if (!uses_events)
            warn_of_ticks();
    }
    report_rate();
}

void cpu_prepare(void)
{
    struct timespec tick;
    clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
    tick_ns = tick.tv_nsec;
    struct rlimit files = {0};
    getrlimit(RLIMIT_NOFILE, &files);
    fd_limit = files.rlim_cur;
    is_sampling = agent_wants(JAVA_WANTS_SAMPLES) && signals_take_for_timers(on_signal);
    if (agent_wants(JAVA_WANTS_SAMPLES) && !is_sampling)
        outbox_warn("Java threads give no samples: the signal of their timers cannot be handled");
    is_at_full_rate = false;
    pooled_ns = 0;
    timer_period_ns = MAX(agent.settings.frameless_period_ns, tick_ns);
    cpu_review_rate(*agent.settings.method || agent.settings.frameless_period_ns == agent.settings.period_ns);
}

bool cpu_review_rate(bool has_frames)
{
    if (has_frames && !is_at_full_rate) {
        go_to_full_rate();
        return true;
    }
    if (!uses_events || signals_is_borrowed())
        return false;
    uses_events = false;
    warn_of_ticks();
    report_rate();
    return true;
}

bool cpu_is_at_full_rate(void)
{
    return is_at_full_rate;
}

void cpu_finish(void)
{
    if (atomic_exchange(&uses_events, false))
        signals_give_back();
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
         !fcntl(fd, F_SETSIG, BORROWED_SIGNAL) && !fcntl(fd, F_SETFL, O_ASYNC)))
        return fd;
    close(fd);
    return -1;
}

/* The first period is a random part of one, or threads that live for less would never be sampled. */
static int64_t random_part_of(int64_t period_ns)
{
    return (int64_t)((wire_monotonic_ns() * UINT64_C(0x9e3779b97f4a7c15) >> 32) % (uint64_t)period_ns);
}

static void close_event(struct cpu_clocks *clocks)
{
    int fd = atomic_exchange(&clocks->event_fd, -1);
    ioctl(fd, PERF_EVENT_IOC_DISABLE, 0); /* a forked child may keep it open */
    close(fd);
}

void cpu_adjust(struct cpu_clocks *clocks, pid_t tid)
{
    if (uses_events && clocks->event_fd < 0) {
        clocks->event_fd = open_event(tid, MAX(random_part_of(agent.settings.period_ns), BELOW_ANY_TICK_NS));
        if (clocks->event_fd >= 0)
            ioctl(clocks->event_fd, PERF_EVENT_IOC_ENABLE, 0);
    } else if (!uses_events && clocks->event_fd >= 0) {
        clocks->counted_ns = cpu_time_ns(tid);
        close_event(clocks);
    }
}

void cpu_start(struct cpu_clocks *clocks, pid_t tid)
{
    *clocks = (struct cpu_clocks){.event_fd = -1};
    if (!is_sampling)
        return;
    /* If short threads keep meeting ticks, the next ones' count for less. */
    int64_t debt_ns = MIN(MAX(-pooled_ns - POOLED_TICKS * tick_ns, 0), STRAY_TICKS * tick_ns);
    debt_ns = uses_events ? 0 : debt_ns;
    pooled_ns += debt_ns;
    clocks->counted_ns = cpu_time_ns(tid) + debt_ns;
    clocks->kernel_ns = kernel_time_ns(tid);
    clocks->unsampled_ns = random_part_of(clocks->period_ns = timer_period_ns);
    cpu_adjust(clocks, tid);
    struct sigevent target = signals_timer_event(tid);
    clocks->has_timer = !timer_create(THREAD_CLOCK(tid, SCHEDULED_TIME), &target, &clocks->timer);
    if (clocks->has_timer)
        timer_settime(clocks->timer, 0,
                      &(struct itimerspec){{0, BELOW_ANY_TICK_NS}, {0, 10 * MICROSECOND_NS}}, NULL);
}

/* On a busy processor short threads start just after a tick, and none of them may ever meet one. */
static void settle_count(const struct cpu_clocks *clocks, pid_t tid)
{
    int64_t cpu_ns = cpu_time_ns(tid), period_ns = timer_period_ns;
    if (cpu_ns < 0)
        return;
    int64_t uncounted_ns = cpu_ns - clocks->counted_ns;
    int64_t periods =
        MAX(uncounted_ns - STRAY_TICKS * tick_ns, pooled_ns + uncounted_ns - POOLED_TICKS * tick_ns) /
        period_ns;
    if (periods > 0)
        put_sample(tid, periods, period_ns, JAVA_IN_USER_MODE, (struct walk){0, JAVA_BETWEEN_TICKS}, NULL);
    pooled_ns += uncounted_ns - MAX(periods, 0) * period_ns;
}

void cpu_stop(struct cpu_clocks *clocks, pid_t tid)
{
    if (clocks->has_timer)
        timer_delete(clocks->timer);
    if (clocks->event_fd >= 0)
        close_event(clocks);
    else if (is_sampling)
        settle_count(clocks, tid);
}
