/* Follows threads by polling /proc, where perf events are denied. Times are good to about a round. */
#ifndef JUDDER_SAMPLING_POLL_SOURCE_H
#define JUDDER_SAMPLING_POLL_SOURCE_H

#include "sampling/timer_source.h"

/* Zeroed but for the first three fields, it is ready. */
struct poll_source {
    struct scene *scene;
    struct timer_source *timers;
    pid_t pid;
    int64_t listed_ns;
    uint64_t own_image_signature;
};

/* With `lists_threads` it looks for new threads now, rather than every few rounds. */
void poll_source_round(struct poll_source *source, bool lists_threads);
void poll_source_close(struct poll_source *source);

#endif
