/* Who had the processor while a thread was ready: another thread, another process or a quota. */
#ifndef JUDDER_RECORD_SOURCES_WAITS_RIVALS_H
#define JUDDER_RECORD_SOURCES_WAITS_RIVALS_H

#include "os/last_run.h"
#include "record/sources/sampler/thread_table.h"

struct rivals *rivals_new(void);

/* For a thread that has moved. Takes the readings that later ones are compared with. */
void rivals_tend(struct thread_table *table, struct seen_thread *thread, int64_t now_ns);

/* For a thread that may have been ready since `since_ns`. Its rival may be gone by the end of the wait. */
void rivals_watch(struct thread_table *table, struct seen_thread *thread, int64_t since_ns, int64_t now_ns);

/* Sets the `object` or the `other_thread` of a wait for that processor, if the answer is clear. */
void rivals_name(struct thread_table *table, struct seen_thread *thread, uint32_t cpu,
                 struct observation *wait);
void rivals_free(struct rivals *rivals);

#endif
