/* When a blocked thread has asked to be woken. */
#ifndef JUDDER_RECORD_SOURCES_WAITS_DEADLINES_H
#define JUDDER_RECORD_SOURCES_WAITS_DEADLINES_H

#include "record/sources/sampler/thread_table.h"

/* The thread blocked in that call after its `since_ns`, and by `blocked_ns`. */
struct deadline deadline_of_call(const struct seen_thread *thread, const struct system_call *call,
                                 int64_t blocked_ns);

/* How late a thread was that still slept at that time, or 0 for no more than is ordinary. */
static inline int64_t deadline_lateness_ns(struct deadline deadline, int64_t asleep_ns)
{
    int64_t late_ns = asleep_ns - deadline.time_ns;
    return deadline.time_ns && late_ns >= deadline.leeway_ns ? late_ns : 0;
}

#endif
