/* Decides when the threads of one process are searched for presents. Between sweeps, only threads that have
 * presented have breakpoints. */
#ifndef JUDDER_RECORD_SOURCES_PRESENTS_SWEEPS_H
#define JUDDER_RECORD_SOURCES_PRESENTS_SWEEPS_H

#include "record/sources/presents/presenter.h"

struct swept_thread {
    struct presenter presenter;
    bool is_sweeping;
};

/* Zeroed but for the first three, it is ready. */
struct swept_process {
    pid_t pid;
    uint64_t image;
    bool is_attached;

    struct present_functions functions;
    ARRAY(struct swept_thread) threads;
    size_t next_thread;
    unsigned sweeps; /* since it last had new code */
    bool is_sweeping;
    int64_t next_step_ns;
    int error;       /* why a thread that may present has no breakpoints, as a negative errno */
    bool has_failed; /* and that has been dealt with */
};

/* For when it has new code. Returns whether it has functions whose calls nothing else marks. */
bool swept_process_refresh(struct swept_process *process, struct module_set *modules);

void swept_process_take_hits(struct swept_process *process, int64_t until_ns,
                             const struct present_output *output);

/* After that, moves on with the sweeps. Returns false if the process has no more to give. */
bool swept_process_advance(struct swept_process *process, struct module_set *modules);
void swept_process_close(struct swept_process *process);

#endif
