/* Passes on the part of a block that touches some stretches of time. Nothing is ever split: a zone, wait or
 * span that reaches out of a stretch keeps its true times, so stretches that are passed one by one join up.
 */
#ifndef JUDDER_CAPTURE_FILTER_THINNING_H
#define JUDDER_CAPTURE_FILTER_THINNING_H

#include "base/intervals.h"
#include "capture/codec/zone_decoder.h"
#include "capture/codec/zone_encoder.h"
#include "capture/filter/thinned_writer.h"

/* Reused from block to block, also by callers that decode blocks themselves. Zeroed, it is ready. */
struct block_buffers {
    struct block_contents contents;
    entry_array entries;
    event_array events;
    open_zone_array open;
    struct zone_encoder encoder;
    byte_array payload, scratch;
    ZSTD_CCtx *compressor;
};

struct raw_block {
    struct block header;
    uint8_t *payload;
    int64_t until_ns; /* of zones: up to when the last operation tells what is open; see NO_SUCCESSOR */
};

#define NO_SUCCESSOR TIME_LIMIT_NS /* a track's latest block speaks for all later time, such as a hang */

static inline bool block_is_detail(const struct block *block)
{
    return block->type == BLOCK_ZONES || block->type == BLOCK_NOTES || block->type == BLOCK_SPANS ||
           block->type == BLOCK_ENTRIES || block->type == BLOCK_HEAP;
}

/* Writes what touches `wanted` but not `written`, and returns whether there was any. A free also goes with
 * its allocation. */
bool thin_block(struct block_buffers *buffers, const struct raw_block *block, const interval_array *wanted,
                const interval_array *written, struct thinned_writer *thinned);

void block_buffers_free(struct block_buffers *buffers);

#endif
