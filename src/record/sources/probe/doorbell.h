/* Lets the recorder rest long beside a silent program: a probe that takes a chunk or a slot then wakes it. */
#ifndef JUDDER_RECORD_SOURCES_PROBE_DOORBELL_H
#define JUDDER_RECORD_SOURCES_PROBE_DOORBELL_H

#include "wire/arena.h"

#include <pthread.h>

/* Zeroed, it is ready. Probes ring through a futex, which cannot be polled beside the recorder's signals, so
 * a thread passes each ring on to an eventfd. */
struct doorbell {
    struct wire_header *header; /* NULL until the thread runs */
    int fd;
    pthread_t thread;
    atomic_bool is_closing;
    bool is_armed;
};

/* Asks probes to ring. Returns false if one might not, or if no ring could be heard. Otherwise `fd` becomes
 * readable at the next ring. */
bool doorbell_arm(struct doorbell *bell, struct wire_header *header);

/* Returns whether it has rung since it was armed, which disarms it. */
bool doorbell_has_rung(struct doorbell *bell);
void doorbell_disarm(struct doorbell *bell);

/* Comes before the arena is unmapped. It may be called more than once. */
void doorbell_close(struct doorbell *bell);

#endif
