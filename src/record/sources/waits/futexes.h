/* Tells what a futex is a part of, and which thread its waiter waits for. */
#ifndef JUDDER_RECORD_SOURCES_WAITS_FUTEXES_H
#define JUDDER_RECORD_SOURCES_WAITS_FUTEXES_H

#include "record/sources/sampler/thread_table.h"

/* Sets the snapshot's state and other thread, and returns the object or 0. */
uint32_t futex_examine(struct thread_table *table, const struct seen_thread *thread,
                       const struct system_call *call, struct wait_snapshot *snapshot);

#endif
