/* Follows threads through perf events: every switch, mapping, start and exit, and stacks at the full rate. */
#ifndef JUDDER_SAMPLING_PERF_SOURCE_H
#define JUDDER_SAMPLING_PERF_SOURCE_H

#include "sampling/scene.h"

struct perf_source;

/* Returns a negative errno, with no message and an empty scene, if the process cannot be followed. */
int perf_source_open(struct perf_source **out, struct scene *scene, pid_t pid);
void perf_source_round(struct perf_source *source);

/* Takes the last records, and hands over all that is under way. */
void perf_source_close(struct perf_source *source);

#endif
