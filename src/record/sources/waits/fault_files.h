/* Finds the file whose page a thread waited for. Only a perf event tells a fault's address, so a thread gets
 * one when it is first seen in such a wait. */
#ifndef JUDDER_RECORD_SOURCES_WAITS_FAULT_FILES_H
#define JUDDER_RECORD_SOURCES_WAITS_FAULT_FILES_H

#include "record/sources/sampler/thread_table.h"

void fault_files_watch(struct thread_table *table, struct seen_thread *thread);

/* The object of the first major fault that was served after `since_ns`, or 0. */
uint32_t fault_files_object(struct thread_table *table, struct seen_thread *thread, int64_t since_ns);
void fault_files_close(struct thread_table *table, struct seen_thread *thread);

#endif
