/* The CPU time that the kernel has charged. Any user may ask this of any process. */
#ifndef JUDDER_OS_CPU_TIME_H
#define JUDDER_OS_CPU_TIME_H

#include <stdint.h>
#include <sys/types.h>

/* Of all its threads, ended ones too, and across exec. A running thread counts as of its last tick. Returns
 * -1 once the process has been reaped. */
int64_t cpu_time_of_process(pid_t pid);
int64_t cpu_time_of_caller(void);
int64_t cpu_time_tick_ns(void);

/* These two are rounded down to 10 ms, and are 0 for a thread that has gone. */
int64_t cpu_time_in_user_mode(pid_t pid, pid_t tid);
int64_t cpu_time_of_reaped_children(pid_t pid);

#endif
