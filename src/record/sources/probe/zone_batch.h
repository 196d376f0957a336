/* Turns a run of one-word events into operations and times: the first half of the recorder's work on a zone.
 */
#ifndef JUDDER_RECORD_SOURCES_PROBE_ZONE_BATCH_H
#define JUDDER_RECORD_SOURCES_PROBE_ZONE_BATCH_H

#include "record/timebase.h"

#include <stddef.h>

enum {
    /* Each may lose 2^-16 of a step to rounding, so the last is early by a thirtieth of a step at most. */
    ZONE_BATCH_EVENTS = 2048
};

struct zone_batch {
    _Alignas(32) uint16_t operations[ZONE_BATCH_EVENTS];
    uint16_t deltas[ZONE_BATCH_EVENTS]; /* in steps */
    int64_t start_step, last_step;      /* of the event before the first, and of the last */
    uint64_t ticks;                     /* between those two */
};

/* Takes words up to the first that has no entry in `operation_of`, which holds operations plus 1, or that
 * lies past the segment. The first counts from `start_ticks` into the segment. Returns how many it took. */
uint32_t zone_batch_fill(struct zone_batch *batch, const uint32_t *words, size_t count,
                         const uint16_t *operation_of, const struct time_segment *segment,
                         uint64_t start_ticks);

#endif
