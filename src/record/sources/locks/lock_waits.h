/* Pairs the begins and ends of waits for locks, finds their holders, and writes them as the series "locks".
 */
#ifndef JUDDER_RECORD_SOURCES_LOCKS_LOCK_WAITS_H
#define JUDDER_RECORD_SOURCES_LOCKS_LOCK_WAITS_H

#include "record/sources/probe/traced_event.h"

enum {
    KEPT_RELEASES = 256
};

/* Zeroed but for the first two fields, it is ready. */
struct lock_waits {
    struct sampled *sampled;
    uint32_t series;
    ARRAY(struct lock_wait) open;
    struct traced_event releases[KEPT_RELEASES]; /* the latest, for waits that are told of at their end */
    size_t release_count;
};

/* Events come in the order of time. */
void lock_waits_apply(struct lock_waits *waits, const struct traced_event *event);

/* Its open waits, as in a deadlock, last to its end. */
void lock_waits_end_process(struct lock_waits *waits, const struct process *process);

#endif
