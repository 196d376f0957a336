/* Which of the machine's threads ran on which processor of late, as far as scans of /proc can tell. */
#ifndef JUDDER_RECORD_SOURCES_WAITS_RUN_LOG_H
#define JUDDER_RECORD_SOURCES_WAITS_RUN_LOG_H

#include "record/sources/sampler/thread_table.h"
#include "record/sources/waits/process_clocks.h"

enum {
    KEPT_RUNS = 1024
};

/* What one thread did between two scans. */
struct run {
    uint32_t thread; /* its serial, or 0 outside the recording */
    pid_t pid;
    struct task_name name; /* of the thread, or outside the recording of its process */
    uint32_t cpu;
    int64_t start_ns, end_ns; /* it ran only between these, and last on `cpu` */
    int64_t ran_ns;
    int64_t burst_ns; /* how long it ran between two waits, on average; 0 if that is unknown */
    bool has_stayed;  /* on `cpu` all the while */
    bool goes_on;
    int64_t scanned_ns;
};

/* Zeroed, it is ready. */
struct run_log {
    struct process_clocks clocks;
    struct ordered_map threads; /* their last readings, by tid */
    struct run runs[KEPT_RUNS];
    size_t run_count;   /* ever */
    int64_t scanned_ns; /* all processes */
    int64_t swept_ns;
};

struct scan_request {
    const struct seen_thread *witness; /* which helps to date the runs on its processor */
    bool is_witness_off;               /* it has been off the processor since it last moved */
    int64_t least_ns;                  /* shorter runs are left out */
    pid_t only_pid;                    /* or 0 */
};

/* Takes a bounded time. */
void run_log_scan(struct run_log *log, const struct thread_table *table, struct scan_request request);

/* Counts back from 0 for the latest, and gives NULL after the oldest. */
static inline const struct run *run_log_at(const struct run_log *log, size_t age)
{
    return age < MIN(log->run_count, KEPT_RUNS) ? &log->runs[(log->run_count - 1 - age) % KEPT_RUNS] : NULL;
}

void run_log_free(struct run_log *log);

#endif
