/* The framing of a capture file: its signature, block headers, and the compressed columns of a payload.
 * docs/internals/format.md describes the bytes. */
#ifndef JUDDER_CAPTURE_CODEC_BLOCK_H
#define JUDDER_CAPTURE_CODEC_BLOCK_H

#include "base/bytes.h"

#include <zstd.h>

#define CAPTURE_SIGNATURE "\x89JUDDER\n"
#define BLOCK_SYNC "\x89\x42LK"

enum {
    CAPTURE_VERSION = 1,
    SIGNATURE_BYTES = 8,
    FILE_HEADER_BYTES = 12,
    BLOCK_HEADER_BYTES = 56,
    BLOCK_PAYLOAD_LIMIT = 16 << 20, /* also for each column, once decompressed */
    BLOCK_COLUMNS = 8,
};

enum block_type {
    BLOCK_PROPERTIES = 1,
    BLOCK_STRINGS = 2,
    BLOCK_SITES = 3,
    BLOCK_TRACKS = 4,
    BLOCK_MARKS = 5,
    BLOCK_GAPS = 6,
    BLOCK_NOTES = 7,
    BLOCK_SPANS = 8,
    BLOCK_ZONES = 9,
    BLOCK_WATERMARK = 10,
    BLOCK_END = 11,
    BLOCK_SERIES = 12,
    BLOCK_LOCATIONS = 13,
    BLOCK_STACKS = 14,
    BLOCK_ENTRIES = 15,
    BLOCK_HEAP = 16,
    BLOCK_NUMBERS = 17,
    BLOCK_TOTALS = 18,
    BLOCK_SCATTERED_STACKS = 19,
    BLOCK_TYPES
};

struct block {
    uint16_t type;
    uint16_t series;
    uint32_t payload_bytes;
    uint32_t track;
    uint64_t count; /* zones that begin here, or records; only that of entries or totals may pass 32 bits */
    int64_t first_ns, last_ns;
    int64_t total; /* of zones: the time that they cover */
    union {
        uint32_t open_zones; /* at the block's end */
        uint32_t leaks;
    };
    uint32_t payload_check;
    bool has_failed_to_load; /* not stored */
    uint64_t offset;         /* of the payload in the file; not stored */
};

void block_encode_header(const struct block *block, uint8_t to[BLOCK_HEADER_BYTES]);
bool block_decode_header(const uint8_t from[BLOCK_HEADER_BYTES], struct block *block);
uint32_t block_check(const void *bytes, size_t length);

enum column_content {
    COLUMN_PATTERNS, /* repeats itself */
    COLUMN_NOISE,    /* has skewed bytes but no repeats worth looking for */
};

void block_append_column(byte_array *payload, ZSTD_CCtx *compressor, const void *bytes, size_t length,
                         enum column_content content);

/* Buffers that are reused from block to block. Zeroed, it is ready. One thread uses it at a time. */
struct block_contents {
    byte_array payload;
    byte_array columns[BLOCK_COLUMNS]; /* those that the block lacks are empty */
    ZSTD_DCtx *decompressor;
};

/* Fills the columns from `first` up to `end` from a payload, its own or any other. Returns false if that is
 * malformed. */
bool block_unpack_range(struct block_contents *contents, const uint8_t *bytes, size_t byte_count,
                        size_t first, size_t end);

static inline bool block_unpack(struct block_contents *contents, const uint8_t *bytes, size_t byte_count)
{
    return block_unpack_range(contents, bytes, byte_count, 0, BLOCK_COLUMNS);
}

void block_contents_free(struct block_contents *contents);

#endif
