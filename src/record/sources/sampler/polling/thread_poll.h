/* One look at a thread through the scheduler's sums, which tell how long it ran and was ready, but not when.
 */
#ifndef JUDDER_RECORD_SOURCES_SAMPLER_POLLING_THREAD_POLL_H
#define JUDDER_RECORD_SOURCES_SAMPLER_POLLING_THREAD_POLL_H

#include "record/sources/sampler/thread_table.h"

struct poller {
    struct thread_table *table;
    int64_t tick_ns;            /* by which the CPU time of a running thread may lag */
    size_t spare_files;         /* how many more it may keep open */
    uint64_t unloads;           /* as the timers' ring last said */
    pid_t woken;                /* the last thread that another may have woken, and that went on to run */
    int64_t woken_ns, asked_ns; /* when that was, and when it was last asked whom it had displaced */
};

struct poller poller_of(struct thread_table *table);

/* Hands over the waits that have ended, and looks at one that has begun. Sets `poll.is_gone` if it is. */
void thread_poll_take(struct poller *poller, struct seen_thread *thread);

/* Counts the thread's CPU time up to that reading of its clock. */
void thread_poll_note_clock(const struct poller *poller, struct seen_thread *thread, int64_t cpu_ns);

/* Until when a blocked thread is known to have stayed so. */
int64_t thread_poll_known_ns(const struct poller *poller, const struct seen_thread *thread);
void thread_poll_close_file(struct poller *poller, struct seen_thread *thread);

#endif
