/* Interrupts each thread after every period of its CPU time, wherever it stands, and takes its stack. */
#ifndef JUDDER_JVM_CPU_H
#define JUDDER_JVM_CPU_H

#include "jvm/agent.h"

#include <sys/types.h>

/* A perf event counts user mode at any rate. A timer fires at the kernel's tick, as the thread returns to
 * user mode, and counts the kernel's time, or all of it where there is no event. Neither interrupts a system
 * call. */
struct cpu_clocks {
    int event_fd; /* or -1 */
    bool has_timer, has_fired;
    timer_t timer;
    int64_t cpu_ns, kernel_ns; /* these three are the thread's sums at the latest tick */
    long faults;
    int64_t unsampled_ns;
};

/* Call it at the start of each run. */
void cpu_prepare(void);
void cpu_start(struct cpu_clocks *clocks, pid_t tid);
void cpu_stop(struct cpu_clocks *clocks);

/* Exact, also while the thread runs. It is negative if the thread has gone, and a `tid` of 0 is the caller.
 */
int64_t cpu_time_ns(pid_t tid);

#endif
