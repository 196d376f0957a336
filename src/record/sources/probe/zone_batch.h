/* Turns a run of one-word events into operations and times: the first half of the recorder's work on a zone.
 */
#ifndef JUDDER_RECORD_ZONE_BATCH_H
#define JUDDER_RECORD_ZONE_BATCH_H

#include "record/timebase.h"

#include <stddef.h>

enum {
    ZONE_BATCH_EVENTS = 1024 /* few enough for 32 bits of ticks, and of a step's fraction */
};

struct zone_batch {
    _Alignas(32) uint32_t operations[ZONE_BATCH_EVENTS];
    uint32_t ticks[ZONE_BATCH_EVENTS]; /* since before the first */
    int64_t steps[ZONE_BATCH_EVENTS];
};

/* Takes words up to the first that has no entry in `operation_of`, which holds operations plus 1, or that
 * lies past the segment. The first counts from `first_ticks` into the segment. Returns how many it took. */
uint32_t zone_batch_fill(struct zone_batch *batch, const uint32_t *words, size_t count,
                         const uint32_t *operation_of, const struct time_segment *segment,
                         uint64_t first_ticks);

#endif
