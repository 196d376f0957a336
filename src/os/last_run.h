/* Where and when a thread last ran. Any user may read this of any thread. */
#ifndef JUDDER_OS_LAST_RUN_H
#define JUDDER_OS_LAST_RUN_H

#include "base/memory.h"

#define CPU_UNKNOWN UINT32_MAX

struct last_run {
    uint32_t cpu;     /* on which it runs, waits to run, or ran */
    bool is_runnable; /* so it runs or is ready */

    /* A kernel before 6.15 may have been built without the rest. */
    bool has_details;
    /* By that processor's own clock, which stands still for interrupts and hypervisors. While the thread runs
     * it may lag by a tick. It is 0 if the thread has moved there and not yet run. */
    int64_t until_ns;
    uint64_t migrations, blockings;
};

/* Returns false if the thread has gone. */
bool last_run_read(pid_t pid, pid_t tid, struct last_run *out);

/* Only its `cpu`, in half the time, or CPU_UNKNOWN. */
uint32_t last_run_processor(pid_t pid, pid_t tid);

#endif
