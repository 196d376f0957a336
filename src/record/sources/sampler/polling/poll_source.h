/* Follows threads by polling /proc, where perf events are denied. Times are good to about a round.
 *
 * A round looks only at the threads that have moved of late. One reading of a process's CPU clock tells
 * whether any other has: the clock then gains more than those explain. */
#ifndef JUDDER_RECORD_SOURCES_SAMPLER_POLLING_POLL_SOURCE_H
#define JUDDER_RECORD_SOURCES_SAMPLER_POLLING_POLL_SOURCE_H

#include "record/sources/sampler/polling/timer_source.h"

struct poll_source;

struct poll_source *poll_source_open(struct thread_table *table, struct timer_source *timers, pid_t pid);

/* With `finds_all` it finds every thread that exists, rather than looking for new ones every few rounds. */
void poll_source_round(struct poll_source *source, bool finds_all);

/* Ends every thread. */
void poll_source_close(struct poll_source *source);

#endif
