/* Packs one track's zones into blocks. Times are in steps of the capture's resolution. */
#ifndef JUDDER_CAPTURE_CODEC_ZONE_ENCODER_H
#define JUDDER_CAPTURE_CODEC_ZONE_ENCODER_H

#include "capture/codec/block.h"
#include "capture/codec/zone_columns.h"

enum {
    ZONE_BLOCK_EVENTS = 65536
};

/* Zeroed but for `step_ns`, it is ready. */
struct zone_encoder {
    int64_t step_ns;
    int64_t first, last;
    int64_t covered;
    ARRAY(struct open_zone) open;
    uint32_t open_at_start;
    uint64_t too_deep;   /* open zones past DEPTH_LIMIT, whose ends must not close others */
    bool last_was_begin; /* in this block */
    byte_array operations, operations_high;
    byte_array preface, after_begin, after_end, wide;
};

/* Times that run backwards are held still. Ends without an open zone, and zones past DEPTH_LIMIT, are
 * ignored. */
void zone_encoder_add(struct zone_encoder *encoder, const uint32_t *operations, const int64_t *times,
                      size_t count);

/* The same, but quicker. Operations are below WIDE_OPERATION, and each delta counts from the event before,
 * the first from `time`. Returns the time of the last. */
int64_t zone_encoder_add_short(struct zone_encoder *encoder, int64_t time, const uint16_t *operations,
                               const uint16_t *deltas, size_t count);

/* Appends the payload of what was added, and starts the next block. */
struct block zone_encoder_finish_block(struct zone_encoder *encoder, byte_array *payload,
                                       ZSTD_CCtx *compressor);

/* Gives back the memory for events, between blocks. */
void zone_encoder_shrink(struct zone_encoder *encoder);
void zone_encoder_free(struct zone_encoder *encoder);

#endif
