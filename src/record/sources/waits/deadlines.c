#include "record/sources/waits/deadlines.h"

#include "os/remote_memory.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <time.h>

/* A timer's ordinary slack is 50 µs, and a processor that sleeps deeply needs some more to wake. */
#define LEEWAY_NS (500 * MICROSECOND_NS)

enum {
    /* The kernel lets poll, select and epoll be late by up to this part of their timeout. */
    POLLING_SLACK_DIVISOR = 200,
};

struct timeout {
    int64_t ns; /* not above 0: there is none */
    bool is_absolute;
    clockid_t clock;
    bool is_of_poll;
};

/* Of a timespec, or with a unit of a microsecond of a timeval. */
static int64_t read_time(pid_t tid, uint64_t address, int64_t unit_ns)
{
    int64_t time[2];
    if (!address || remote_memory_read(tid, address, time, sizeof time) != sizeof time ||
        (uint64_t)time[0] > UINT32_MAX || (uint64_t)time[1] > SECOND_NS)
        return 0;
    return time[0] * SECOND_NS + time[1] * unit_ns;
}

static struct timeout timeout_of_futex(pid_t tid, const uint64_t *arguments)
{
    int operation = (int)arguments[1] & FUTEX_CMD_MASK;
    if (operation != FUTEX_WAIT && operation != FUTEX_WAIT_BITSET)
        return (struct timeout){0};
    return (struct timeout){read_time(tid, arguments[3], 1), operation == FUTEX_WAIT_BITSET,
                            .clock = arguments[1] & FUTEX_CLOCK_REALTIME ? CLOCK_REALTIME : CLOCK_MONOTONIC};
}

static struct timeout of_poll(int64_t ns)
{
    return (struct timeout){ns, .clock = CLOCK_MONOTONIC, .is_of_poll = true};
}

static struct timeout timeout_of(pid_t tid, const struct system_call *call)
{
    const uint64_t *arguments = call->arguments;
    switch (call->number) {
    case SYS_nanosleep:
        return (struct timeout){read_time(tid, arguments[0], 1), .clock = CLOCK_MONOTONIC};
    case SYS_clock_nanosleep:
        return (struct timeout){read_time(tid, arguments[2], 1), arguments[1] & TIMER_ABSTIME,
                                .clock = (clockid_t)arguments[0]};
    case SYS_futex:
        return timeout_of_futex(tid, arguments);
    case SYS_ppoll:
        return of_poll(read_time(tid, arguments[2], 1));
    case SYS_pselect6:
        return of_poll(read_time(tid, arguments[4], 1));
#ifdef SYS_epoll_pwait2
    case SYS_epoll_pwait2:
        return of_poll(read_time(tid, arguments[3], 1));
#endif
#ifdef SYS_poll /* newer architectures lack these */
    case SYS_poll:
        return of_poll((int)arguments[2] * MILLISECOND_NS);
    case SYS_select:
        return of_poll(read_time(tid, arguments[4], MICROSECOND_NS));
    case SYS_epoll_wait:
#endif
    case SYS_epoll_pwait:
        return of_poll((int)arguments[3] * MILLISECOND_NS);
    default:
        return (struct timeout){0};
    }
}

/* Never too early, since our own clock is read last. */
static int64_t on_own_clock(struct timeout timeout)
{
    struct timespec now;
    if (timeout.clock == CLOCK_MONOTONIC)
        return timeout.ns;
    clock_gettime(timeout.clock, &now);
    return timeout.ns - (now.tv_sec * SECOND_NS + now.tv_nsec) + monotonic_ns();
}

struct deadline deadline_of_call(const struct seen_thread *thread, const struct system_call *call,
                                 int64_t blocked_ns)
{
    struct timeout timeout = timeout_of(thread->tid, call);
    bool is_on_wall_clock = timeout.clock == CLOCK_MONOTONIC || timeout.clock == CLOCK_REALTIME ||
                            timeout.clock == CLOCK_BOOTTIME || timeout.clock == CLOCK_TAI;
    if (timeout.ns <= 0 || !is_on_wall_clock)
        return (struct deadline){0};
    if (!timeout.is_absolute)
        return (struct deadline){blocked_ns + timeout.ns,
                                 LEEWAY_NS + (timeout.is_of_poll ? timeout.ns / POLLING_SLACK_DIVISOR : 0)};
    /* One that had passed before the wait is on another clock than ours, as in a time namespace. */
    int64_t time_ns = on_own_clock(timeout);
    return time_ns < thread->since_ns - LEEWAY_NS ? (struct deadline){0}
                                                  : (struct deadline){time_ns, LEEWAY_NS};
}
