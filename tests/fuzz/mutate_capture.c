/* libFuzzer's own mutations would end at a checksum or in a compressed column. This changes one block from
 * within and seals it again, so that what is found is a file for judder's own commands too. */
#include "capture/codec/block.h"
#include "fuzz.h"

enum {
    ROOM_TO_GROW = 64
};

size_t LLVMFuzzerMutate(uint8_t *bytes, size_t length, size_t capacity);

static size_t below(size_t limit)
{
    return (size_t)random() % limit;
}

static void mutate_payload(struct block_contents *contents)
{
    static ZSTD_CCtx *compressor;
    compressor = compressor ? compressor : ZSTD_createCCtx();
    if (!block_unpack(contents, contents->payload.items, contents->payload.count))
        return;
    byte_array *column = &contents->columns[below(BLOCK_COLUMNS)];
    column = column->count || !below(8) ? column : contents->columns;
    array_reserve(column, column->count + ROOM_TO_GROW);
    size_t at = below(column->count + 1);
    if (below(4)) {
        column->count =
            LLVMFuzzerMutate(column->items, column->count, column->count + below(ROOM_TO_GROW) + 1);
    } else if (at < column->count) {
        /* A byte becomes a number near a power of two, where the limits are. */
        byte_array changed = {0};
        bytes_append(&changed, column->items, at);
        bytes_put(&changed, (UINT64_C(1) << below(64)) - below(3));
        bytes_append(&changed, column->items + at + 1, column->count - at - 1);
        array_swap(column, &changed);
        array_free(&changed);
    }
    contents->payload.count = 0;
    for (column = contents->columns; column < contents->columns + BLOCK_COLUMNS; column++)
        block_append_column(&contents->payload, compressor, column->count ? column->items : (uint8_t *)"",
                            column->count, COLUMN_PATTERNS);
}

static void mutate_header(struct block *block)
{
    int64_t number = (int64_t)((UINT64_C(1) << below(63)) - below(3));
    int64_t *fields[] = {&block->first_ns, &block->last_ns, &block->total, (int64_t *)&block->count};
    if (below(2))
        *fields[below(COUNT_OF(fields))] = number;
    else
        LLVMFuzzerMutate((uint8_t *)block, offsetof(struct block, payload_check),
                         offsetof(struct block, payload_check));
    block->last_ns = MAX(block->last_ns, block->first_ns);
}

static void append_mutant(byte_array *to, struct block block, const uint8_t *payload)
{
    struct block_contents contents = {0};
    bytes_append(&contents.payload, payload, block.payload_bytes);
    if (below(4))
        mutate_payload(&contents);
    else
        mutate_header(&block);
    block.payload_bytes = (uint32_t)contents.payload.count;
    block.payload_check = block_check(contents.payload.items, contents.payload.count);
    uint8_t header[BLOCK_HEADER_BYTES];
    block_encode_header(&block, header);
    bytes_append(to, header, sizeof header);
    bytes_append(to, contents.payload.items, contents.payload.count);
    block_contents_free(&contents);
}

size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t length, size_t capacity, unsigned seed)
{
    srandom(seed);
    u32_array starts = {0};
    struct block block;
    size_t end = FILE_HEADER_BYTES;
    for (; end + BLOCK_HEADER_BYTES <= length && block_decode_header(bytes + end, &block) &&
           block.payload_bytes <= length - end - BLOCK_HEADER_BYTES;
         end += BLOCK_HEADER_BYTES + block.payload_bytes)
        array_push(&starts, (uint32_t)end);
    if (!starts.count || !below(200)) {
        array_free(&starts);
        return LLVMFuzzerMutate(bytes, length, capacity);
    }

    /* The mutant mostly takes its original's place. Otherwise it is added elsewhere, or left out. */
    size_t start = starts.items[below(starts.count)], way = below(16);
    block_decode_header(bytes + start, &block);
    size_t place = way ? start : starts.items[below(starts.count)];
    size_t rest = way ? start + BLOCK_HEADER_BYTES + block.payload_bytes : place;
    byte_array result = {0};
    bytes_append(&result, bytes, place);
    if (way != 1)
        append_mutant(&result, block, bytes + start + BLOCK_HEADER_BYTES);
    bytes_append(&result, bytes + rest, end - rest);
    array_push(&result, end + 1 == length && below(2) ? bytes[end] : (uint8_t)random());
    length = MIN(result.count, capacity);
    memcpy(bytes, result.items, length);
    array_free(&result);
    array_free(&starts);
    return length;
}
