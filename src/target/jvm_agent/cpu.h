/* Interrupts each thread after every period of its CPU time, wherever it stands, and takes its stack. */
#ifndef JUDDER_TARGET_JVM_AGENT_CPU_H
#define JUDDER_TARGET_JVM_AGENT_CPU_H

#include "target/jvm_agent/agent.h"

#include <sys/types.h>

/* A timer fires at the kernel's tick, as the thread returns to user mode, and so costs no interrupt of its
 * own. For shorter periods a perf event counts user mode, and leaves only the kernel's time to the timer.
 * Neither interrupts a system call. */
struct cpu_clocks {
    _Atomic int event_fd; /* or -1 */
    _Atomic bool has_fired;
    bool has_timer;
    timer_t timer;
    _Atomic int64_t counted_ns; /* the thread's CPU time, as far as ticks or the event have stood for it */
    int64_t kernel_ns;          /* these two are the thread's sums at the latest tick */
    long faults;
    int64_t period_ns, unsampled_ns;
};

/* These three are for the agent's thread: at the start of a run, in each of its rounds, and at its end. If
 * the second returns true, every thread's clocks must be adjusted. */
void cpu_prepare(void);
bool cpu_review_rate(bool has_frames);
void cpu_finish(void);

/* Whether there are frames, or the user chose the rate. */
bool cpu_is_at_full_rate(void);

/* Calls of these three must not overlap. */
void cpu_start(struct cpu_clocks *clocks, pid_t tid);
void cpu_adjust(struct cpu_clocks *clocks, pid_t tid);
void cpu_stop(struct cpu_clocks *clocks, pid_t tid);

/* Exact, also while the thread runs. It is negative if the thread has gone, and a `tid` of 0 is the caller.
 */
int64_t cpu_time_ns(pid_t tid);

#endif
