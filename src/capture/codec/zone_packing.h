/* The recorder's hottest loop, 32 events at a time where the processor allows. */
#ifndef JUDDER_CAPTURE_CODEC_ZONE_PACKING_H
#define JUDDER_CAPTURE_CODEC_ZONE_PACKING_H

#include "capture/codec/zone_encoder.h"

enum {
    PACKED_GROUP = 32
};

/* Takes groups of events that need no wide number and break no rule, and returns how many events it took. The
 * event before them is in the block already, and every column has room for `count` more. */
size_t zone_encoder_add_groups(struct zone_encoder *encoder, const uint16_t *operations,
                               const uint16_t *deltas, size_t count);

#endif
