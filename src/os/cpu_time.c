#include "os/cpu_time.h"

#include "base/units.h"
#include "os/procfs.h"

#include <time.h>
#include <unistd.h>

int64_t cpu_time_of_process(pid_t pid)
{
    clockid_t clock;
    struct timespec time;
    if (clock_getcpuclockid(pid, &clock) || clock_gettime(clock, &time))
        return -1;
    return time.tv_sec * SECOND_NS + time.tv_nsec;
}

int64_t cpu_time_of_caller(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * SECOND_NS + time.tv_nsec;
}

int64_t cpu_time_tick_ns(void)
{
    struct timespec tick;
    clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
    return tick.tv_nsec;
}

static int64_t sum_of_fields(pid_t pid, pid_t tid, enum stat_field first, enum stat_field last)
{
    struct task_stat stat;
    procfs_stat(pid, tid, &stat);
    int64_t ticks = 0;
    for (enum stat_field field = first; field <= last; field++)
        ticks += stat.fields[field];
    return ticks * (SECOND_NS / sysconf(_SC_CLK_TCK));
}

int64_t cpu_time_in_user_mode(pid_t pid, pid_t tid)
{
    return sum_of_fields(pid, tid, STAT_USER_TIME, STAT_USER_TIME);
}

int64_t cpu_time_of_reaped_children(pid_t pid)
{
    return sum_of_fields(pid, pid, STAT_CHILDREN_USER_TIME, STAT_CHILDREN_KERNEL_TIME);
}
