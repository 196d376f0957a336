/* Lists the threads that belong to a recording, from /proc. */
#ifndef JUDDER_RECORD_SOURCES_SAMPLER_PERF_FAMILY_H
#define JUDDER_RECORD_SOURCES_SAMPLER_PERF_FAMILY_H

#include "record/sources/sampler/thread_table.h"

struct member {
    pid_t pid, tid;
};
typedef ARRAY(struct member) member_array;

/* Adds the threads of `pid` and, but for TARGET_SELF, of the processes in the thread table and of all their
 * descendants. */
void family_list(const struct thread_table *table, pid_t pid, member_array *members);

/* Adds a thread that ran before the recording. */
struct seen_thread *family_adopt_running(struct thread_table *table, struct member member, int64_t time_ns);

#endif
