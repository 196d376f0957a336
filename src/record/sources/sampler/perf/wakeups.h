/* No record tells when a blocked thread became ready, but the scheduler sums how long it has been so. This
 * shares that sum out among the waits that have ended, once all records up to now are in. */
#ifndef JUDDER_RECORD_SOURCES_SAMPLER_PERF_WAKEUPS_H
#define JUDDER_RECORD_SOURCES_SAMPLER_PERF_WAKEUPS_H

#include "record/sources/sampler/thread_table.h"

/* Zeroed, it is empty. */
struct wakeups {
    ARRAY(struct wakeup) unsettled;
};

/* Ends the wait of a thread that has got that processor. */
void wakeups_end_wait(struct wakeups *wakeups, struct thread_table *table, struct seen_thread *thread,
                      uint32_t cpu, int64_t end_ns);

/* Must come before the table's observations are passed on. */
void wakeups_settle(struct wakeups *wakeups, struct thread_table *table);

/* Counts anew from the sums that the thread had at that time, unless they are ahead of the records. */
void wakeups_start_over(struct seen_thread *thread, struct scheduler_times times, int64_t time_ns);

#endif
