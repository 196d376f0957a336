/* Passes on the part of a block that touches some stretches of time. Nothing is ever split: a zone, wait or
 * span that reaches out of a stretch keeps its true times, so stretches that are passed one by one join up.
 */
#ifndef JUDDER_NIGHT_SIFT_H
#define JUDDER_NIGHT_SIFT_H

#include "analysis/intervals.h"
#include "capture/zone_decoder.h"
#include "capture/zone_encoder.h"
#include "night/outlet.h"

/* Zeroed, it is ready. */
struct sifter {
    struct block_contents contents;
    entry_array entries;
    event_array events;
    open_zone_array open;
    struct zone_encoder encoder;
    byte_array payload, scratch;
    ZSTD_CCtx *compressor;
};

struct sifted_block {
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
bool sift(struct sifter *sifter, const struct sifted_block *block, const interval_array *wanted,
          const interval_array *written, struct outlet *outlet);

/* Replaces `sifter->entries` with those of the block in `sifter->contents`. */
void sifter_decode_entries(struct sifter *sifter, const struct block *block, const struct capture *known);
void sifter_free(struct sifter *sifter);

#endif
