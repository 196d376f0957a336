/* A block of zones may end with a summary: the sums of each path in it, which spare a reader the events.
 * docs/internals/format.md describes the bytes. */
#ifndef JUDDER_CAPTURE_CODEC_ZONE_SUMMARY_H
#define JUDDER_CAPTURE_CODEC_ZONE_SUMMARY_H

#include "capture/codec/block.h"
#include "capture/codec/zone_columns.h"

enum {
    SUMMARY_PATH_LIMIT = 1024
};

/* Appends the column to a payload that holds all those before it, which an encoder made and `columns` gives
 * uncompressed. A block with too many paths for its size gets none. It keeps no state between calls. */
void zone_summary_append(byte_array *payload, ZSTD_CCtx *compressor,
                         const struct cursor columns[ZONES_SUMMARY]);

struct summed_path {
    uint32_t parent; /* a lower position */
    uint32_t site;
    int64_t begins, self_ns, unfinished;
    int64_t calls, calls_ns, least_ns, most_ns; /* of the zones that finish in the block, at full length */
};

struct zone_summary {
    ARRAY(struct summed_path) paths; /* as the events meet them, after one for the time outside all zones */
    int64_t earliest_start_ns;       /* none of the calls began before */
};

/* Returns false if the column is empty, malformed, or at odds with itself or with the block's header. */
bool zone_summary_decode(struct zone_summary *summary, const struct block *block, const byte_array *column);

#endif
