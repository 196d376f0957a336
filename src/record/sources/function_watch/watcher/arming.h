/* Watches a function that has no jump.
 *
 * Perf breakpoints are best. Without them, or for a call that may end elsewhere than at a few known exits,
 * traps stop the thread at each call. */
#ifndef JUDDER_RECORD_SOURCES_FUNCTION_WATCH_WATCHER_ARMING_H
#define JUDDER_RECORD_SOURCES_FUNCTION_WATCH_WATCHER_ARMING_H

#include "record/sources/function_watch/watcher/processes.h"

/* Arms a sighting's entries in place of the process's earlier ones. `stopped_tid` may be 0. */
int process_watch(struct process *process, struct sighting sighting, pid_t stopped_tid);

/* Warns of the matches of the latest search that there is no room for. */
void sighting_drop_excess(struct sighting *sighting, size_t room);

int process_trace(struct process *process);

/* Ends tracing. Perf breakpoints stay. */
void process_let_go(struct process *process);

/* Gives a thread the traps that its process and its open call need. */
void process_set_traps(const struct process *process, struct thread *thread);

void process_drop_breakpoints(struct process *process);

/* A forked relative that shared them has disarmed them. */
bool process_has_lost_breakpoints(const struct process *process);

#endif
