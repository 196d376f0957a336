#define ZSTD_STATIC_LINKING_ONLY /* for the number of one parameter, which a library may refuse without harm \
                                  */
#include "capture/codec/block.h"

#include "capture/model/model.h"

#include <xxhash.h>

enum {
    CHECKED_HEADER_BYTES = BLOCK_HEADER_BYTES - 4,
    WORTH_COMPRESSING_BYTES = 48,
};

static void put(uint8_t **to, uint64_t value, int bytes)
{
    for (int i = 0; i < bytes; i++)
        *(*to)++ = (uint8_t)(value >> 8 * i);
}

static uint64_t get(const uint8_t **from, int bytes)
{
    uint64_t value = 0;
    for (int i = 0; i < bytes; i++)
        value |= (uint64_t) * (*from)++ << 8 * i;
    return value;
}

uint32_t block_check(const void *bytes, size_t length)
{
    return (uint32_t)XXH3_64bits(bytes, length);
}

static bool has_wide_count(const struct block *block)
{
    return block->type == BLOCK_ENTRIES || block->type == BLOCK_TOTALS;
}

void block_encode_header(const struct block *block, uint8_t to[BLOCK_HEADER_BYTES])
{
    uint8_t *at = mempcpy(to, BLOCK_SYNC, 4);
    put(&at, block->type, 2);
    put(&at, block->series, 2);
    put(&at, block->payload_bytes, 4);
    put(&at, block->track, 4);
    put(&at, (uint64_t)block->first_ns, 8);
    put(&at, (uint64_t)block->last_ns, 8);
    put(&at, (uint64_t)block->total, 8);
    put(&at, block->count, 4);
    put(&at, has_wide_count(block) ? block->count >> 32 : block->open_zones, 4);
    put(&at, block->payload_check, 4);
    put(&at, block_check(to, CHECKED_HEADER_BYTES), 4);
}

bool block_decode_header(const uint8_t from[BLOCK_HEADER_BYTES], struct block *block)
{
    const uint8_t *at = from + 4;
    block->type = (uint16_t)get(&at, 2);
    block->series = (uint16_t)get(&at, 2);
    block->payload_bytes = (uint32_t)get(&at, 4);
    block->track = (uint32_t)get(&at, 4);
    block->first_ns = (int64_t)get(&at, 8);
    block->last_ns = (int64_t)get(&at, 8);
    block->total = (int64_t)get(&at, 8);
    block->count = get(&at, has_wide_count(block) ? 8 : 4);
    block->open_zones = (uint32_t)get(&at, has_wide_count(block) ? 0 : 4);
    block->payload_check = (uint32_t)get(&at, 4);
    return !memcmp(from, BLOCK_SYNC, 4) && get(&at, 4) == block_check(from, CHECKED_HEADER_BYTES) &&
           block->payload_bytes <= BLOCK_PAYLOAD_LIMIT && block->track < ID_LIMIT && block->first_ns >= 0 &&
           block->first_ns <= block->last_ns && block->last_ns <= TIME_LIMIT_NS;
}

/* Time deltas are noise, in which zstd would find many short matches at great cost and no gain. A huge
 * acceleration all but turns the search off; Huffman coding, which that would turn off too, is forced on. */
static void tune(ZSTD_CCtx *compressor, enum column_content content)
{
    ZSTD_CCtx_reset(compressor, ZSTD_reset_session_and_parameters);
    ZSTD_CCtx_setParameter(compressor, ZSTD_c_compressionLevel, content == COLUMN_NOISE ? -65536 : -1);
    ZSTD_CCtx_setParameter(compressor, ZSTD_c_literalCompressionMode, 1);
    ZSTD_CCtx_setParameter(compressor, ZSTD_c_hashLog, content == COLUMN_NOISE ? 6 : 12);
    ZSTD_CCtx_setParameter(compressor, ZSTD_c_minMatch, 7);
}

void block_append_column(byte_array *payload, ZSTD_CCtx *compressor, const void *bytes, size_t length,
                         enum column_content content)
{
    enum {
        ROOM_FOR_LENGTH = 10
    };
    bytes_put(payload, length);
    if (length >= WORTH_COMPRESSING_BYTES) {
        size_t bound = ZSTD_compressBound(length);
        array_reserve(payload, payload->count + ROOM_FOR_LENGTH + bound);
        uint8_t *packed = payload->items + payload->count + ROOM_FOR_LENGTH;
        tune(compressor, content);
        size_t packed_bytes = ZSTD_compress2(compressor, packed, bound, bytes, length);
        if (!ZSTD_isError(packed_bytes) && packed_bytes < length) {
            bytes_put(payload, packed_bytes);
            memmove(payload->items + payload->count, packed, packed_bytes);
            payload->count += packed_bytes;
            return;
        }
    }
    bytes_put_run(payload, bytes, length);
}

bool block_unpack_range(struct block_contents *contents, const uint8_t *bytes, size_t byte_count,
                        size_t first, size_t end)
{
    if (!contents->decompressor)
        contents->decompressor = memory_require(ZSTD_createDCtx());
    struct cursor payload = {.at = bytes, .left = byte_count};
    for (size_t number = 0; number < end; number++) {
        size_t length = cursor_get_below(&payload, BLOCK_PAYLOAD_LIMIT);
        struct cursor stored = cursor_get_run(&payload);
        if (number < first)
            continue;
        byte_array *column = &contents->columns[number];
        array_reserve(column, length + 1); /* a decoder may look one byte ahead */
        column->count = length;
        column->items[length] = 0;
        if (stored.left == length)
            memcpy(column->items, stored.at, length);
        else if (ZSTD_decompressDCtx(contents->decompressor, column->items, length, stored.at, stored.left) !=
                 length)
            return false;
    }
    return !payload.broken;
}

void block_contents_free(struct block_contents *contents)
{
    array_free(&contents->payload);
    for (size_t i = 0; i < BLOCK_COLUMNS; i++)
        array_free(&contents->columns[i]);
    ZSTD_freeDCtx(contents->decompressor);
    contents->decompressor = NULL;
}
