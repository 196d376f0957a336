/* Lays out a thread's waits between two polls. The scheduler's sums tell how long it ran and was ready, and
 * the time that they leave unexplained it spent blocked. */
#ifndef JUDDER_RECORD_SOURCES_SAMPLER_POLLING_POLLED_WAITS_H
#define JUDDER_RECORD_SOURCES_SAMPLER_POLLING_POLLED_WAITS_H

#include "record/sources/sampler/thread_table.h"

/* Hands over the wait that was going on at the last poll, and the time for which the thread was ready. */
void polled_waits_end(struct thread_table *table, struct seen_thread *thread,
                      const struct scheduler_times *times, int64_t now_ns);

/* Follows that. Hands over the waits that no poll saw, and begins one if the thread is blocked now. */
void polled_waits_go_on(struct thread_table *table, struct seen_thread *thread, bool is_blocked,
                        int64_t now_ns);

#endif
