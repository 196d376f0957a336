/* The recorder's hottest loop, eight events at a time where the processor allows. */
#ifndef JUDDER_CAPTURE_ZONE_PACKING_H
#define JUDDER_CAPTURE_ZONE_PACKING_H

#include "capture/zone_encoder.h"

enum {
    PACKED_GROUP = 8
};

/* Takes groups of events that need no wide number and break no rule, and returns how many events it took.
 * The event before them, at times[-1], is in the block already, and every column has room for `count` more.
 */
size_t zone_encoder_add_groups(struct zone_encoder *encoder, const uint32_t *operations, const int64_t *times,
                               size_t count);

#endif
