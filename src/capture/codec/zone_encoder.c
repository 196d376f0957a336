#include "capture/zone_encoder.h"

#include "capture/model.h"
#include "capture/zone_packing.h"

/* A block starts at the last event of the one before, so that it owns all the time up to its own last. */
static void start_block(struct zone_encoder *encoder, int64_t first_event)
{
    if (!encoder->open.count)
        encoder->last = MAX(encoder->last, first_event);
    encoder->first = encoder->last;
    encoder->open_at_start = (uint32_t)encoder->open.count;
    encoder->covered = 0;
    bytes_put(&encoder->preface, (uint64_t)encoder->step_ns);
    bytes_put(&encoder->preface, encoder->open.count);
    array_each (zone, &encoder->open) {
        bytes_put(&encoder->preface, zone->site);
        bytes_put(&encoder->preface, (uint64_t)(encoder->first - zone->start));
    }
}

static void add_any(struct zone_encoder *encoder, uint32_t operation, int64_t time)
{
    bool is_begin = operation >= FIRST_SITE;
    if (is_begin ? encoder->open.count == DEPTH_LIMIT : encoder->too_deep > 0) {
        encoder->too_deep = is_begin ? encoder->too_deep + 1 : encoder->too_deep - 1;
        return;
    }
    if (!is_begin && !encoder->open.count)
        return;
    if (!encoder->operations.count)
        start_block(encoder, time);
    int64_t delta = MAX(time - encoder->last, 0);
    bool follows_begin = encoder->operations.count && *array_last(&encoder->operations) >= FIRST_SITE;
    byte_array *deltas = follows_begin ? &encoder->after_begin : &encoder->after_end;
    array_push(&encoder->operations, (uint16_t)MIN(operation, WIDE_OPERATION));
    array_push(deltas, (uint8_t)MIN(delta, WIDE_DELTA));
    if (operation >= WIDE_OPERATION)
        bytes_put(&encoder->wide, operation);
    if (delta >= WIDE_DELTA)
        bytes_put(&encoder->wide, (uint64_t)delta);
    encoder->last += delta;
    encoder->covered += encoder->open.count ? delta : 0;
    if (is_begin)
        array_push(&encoder->open, (struct open_zone){encoder->last, operation});
    else
        encoder->open.count--;
}

void zone_encoder_add(struct zone_encoder *encoder, const uint32_t *operations, const int64_t *times,
                      size_t count)
{
    if (!count)
        return;
    array_reserve(&encoder->operations, encoder->operations.count + count);
    array_reserve(&encoder->after_begin, encoder->after_begin.count + count);
    array_reserve(&encoder->after_end, encoder->after_end.count + count);
    array_reserve(&encoder->open, encoder->open.count + count + 1);
    for (size_t at = 0; at < count;) {
        add_any(encoder, operations[at], times[at]);
        at++;
        if (encoder->operations.count)
            at += zone_encoder_add_groups(encoder, operations + at, times + at, count - at);
    }
}

static void split_bytes(const uint16_t *restrict operations, size_t count, uint8_t *restrict low,
                        uint8_t *restrict high)
{
    for (size_t i = 0; i < count; i++) {
        low[i] = (uint8_t)operations[i];
        high[i] = (uint8_t)(operations[i] >> 8);
    }
}

struct block zone_encoder_finish_block(struct zone_encoder *encoder, byte_array *payload,
                                       ZSTD_CCtx *compressor, byte_array *scratch)
{
    size_t count = encoder->operations.count;
    array_reserve(scratch, 2 * count);
    split_bytes(encoder->operations.items, count, scratch->items, scratch->items + count);
    block_append_column(payload, compressor, encoder->preface.items, encoder->preface.count, COLUMN_PATTERNS);
    block_append_column(payload, compressor, scratch->items, count, COLUMN_PATTERNS);
    block_append_column(payload, compressor, scratch->items + count, count, COLUMN_PATTERNS);
    block_append_column(payload, compressor, encoder->after_begin.items, encoder->after_begin.count,
                        COLUMN_NOISE);
    block_append_column(payload, compressor, encoder->after_end.items, encoder->after_end.count,
                        COLUMN_NOISE);
    block_append_column(payload, compressor, encoder->wide.items, encoder->wide.count, COLUMN_NOISE);
    encoder->operations.count = encoder->preface.count = encoder->wide.count = 0;
    encoder->after_begin.count = encoder->after_end.count = 0;
    return (struct block){
        .type = BLOCK_ZONES,
        .count = (uint32_t)((count + encoder->open.count - encoder->open_at_start) / 2),
        .first_ns = encoder->first * encoder->step_ns,
        .last_ns = encoder->last * encoder->step_ns,
        .total = encoder->covered * encoder->step_ns,
        .open_zones = (uint32_t)encoder->open.count,
    };
}

void zone_encoder_shrink(struct zone_encoder *encoder)
{
    array_free(&encoder->operations);
    array_free(&encoder->preface);
    array_free(&encoder->after_begin);
    array_free(&encoder->after_end);
    array_free(&encoder->wide);
    if (!encoder->open.count)
        array_free(&encoder->open);
}

void zone_encoder_free(struct zone_encoder *encoder)
{
    zone_encoder_shrink(encoder);
    array_free(&encoder->open);
}
