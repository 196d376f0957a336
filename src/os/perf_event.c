#include "os/perf_event.h"

#include "os/seccomp.h"

#include <errno.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

struct perf_event_attr perf_software_event(__u64 config)
{
    return (struct perf_event_attr){
        .size = sizeof(struct perf_event_attr),
        .type = PERF_TYPE_SOFTWARE,
        .config = config,
        .exclude_kernel = 1,
        .exclude_hv = 1,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
    };
}

int perf_open(struct perf_event_attr *event, pid_t tid, int cpu)
{
    int fd = (int)syscall(SYS_perf_event_open, event, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
    return fd < 0 ? -errno : fd;
}

static int denial_of(bool sees_kernel)
{
    struct perf_event_attr event = perf_software_event(PERF_COUNT_SW_CPU_CLOCK);
    event.exclude_kernel = !sees_kernel;
    event.disabled = 1;
    int fd = perf_open(&event, 0, -1);
    return fd < 0 ? -fd : close(fd);
}

static bool survives_opening(unsigned sees_kernel)
{
    denial_of(sees_kernel);
    return true;
}

int perf_events_denial(void)
{
    /* Only once, or a sampler that is running by then would take the child for a part of the program. */
    static _Atomic int is_deadly = -1;
    if (is_deadly < 0)
        is_deadly = seccomp_forbids(survives_opening, false);
    return is_deadly ? EPERM : denial_of(false);
}

int perf_events_denial_in_place(void)
{
    return denial_of(false);
}

bool perf_events_see_kernel(void)
{
    return !denial_of(true);
}
