/* Finds the object of a wait in the arguments of its system call. */
#ifndef JUDDER_RECORD_SOURCES_WAITS_CALL_OBJECTS_H
#define JUDDER_RECORD_SOURCES_WAITS_CALL_OBJECTS_H

#include "record/sources/sampler/thread_table.h"

/* Sets `snapshot->object`. Without `is_thorough`, what takes long is left out, and the snapshot then
 * `wants_second_look`. */
void call_find_object(struct thread_table *table, const struct seen_thread *thread,
                      const struct system_call *call, bool is_thorough, struct wait_snapshot *snapshot);

#endif
