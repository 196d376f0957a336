/* Follows threads through perf events: every switch, mapping, start and exit, and stacks at the full rate. */
#ifndef JUDDER_RECORD_SOURCES_SAMPLER_PERF_PERF_SOURCE_H
#define JUDDER_RECORD_SOURCES_SAMPLER_PERF_PERF_SOURCE_H

#include "record/sources/sampler/thread_table.h"

struct perf_source;

/* Returns a negative errno, with no message and an empty table, if the process cannot be followed. */
int perf_source_open(struct perf_source **out, struct thread_table *table, pid_t pid);
void perf_source_round(struct perf_source *source);

/* Returns whether no round is needed until the epoll descriptor `bells` is readable, but to report waits. */
bool perf_source_arm_bells(struct perf_source *source, int bells);

/* Takes the last records, and hands over all that is under way. */
void perf_source_close(struct perf_source *source);

#endif
