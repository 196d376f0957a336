#include "capture/zone_encoder.h"

#include "capture/model.h"

/* A block starts at the last event of the one before, so that it owns all the time up to its own last. */
static void start_block(struct zone_encoder *encoder, int64_t first_event)
{
    if (!encoder->open.count)
        encoder->last = MAX(encoder->last, first_event);
    encoder->first = encoder->last;
    encoder->open_at_start = (uint32_t)encoder->open.count;
    encoder->covered = 0;
    encoder->preface.count = encoder->after_begin.count = encoder->after_end.count = encoder->wide.count = 0;
    bytes_put(&encoder->preface, (uint64_t)encoder->step_ns);
    bytes_put(&encoder->preface, encoder->open.count);
    array_each (zone, &encoder->open) {
        bytes_put(&encoder->preface, zone->site);
        bytes_put(&encoder->preface, (uint64_t)(encoder->first - zone->start));
    }
}

/* The recorder's hottest loop. It takes events that need no wide number and break no rule, and returns how
 * many it took. Whether an event is a begin never decides a branch, since a program can make that random. */
static size_t add_plain(struct zone_encoder *encoder, const uint32_t *operations, const int64_t *times,
                        size_t count)
{
    uint16_t *stored = encoder->operations.items + encoder->operations.count;
    uint8_t *after_begin = encoder->after_begin.items + encoder->after_begin.count;
    uint8_t *after_end = encoder->after_end.items + encoder->after_end.count;
    size_t follows_begin = encoder->operations.count && stored[-1] >= FIRST_SITE;
    struct open_zone *open = encoder->open.items;
    size_t depth = encoder->open.count;
    int64_t last = encoder->last, covered = encoder->covered;
    size_t i = 0;
    for (; i < count; i++) {
        uint32_t operation = operations[i];
        int64_t time = times[i];
        uint64_t delta = (uint64_t)(time - last);
        size_t is_begin = operation >= FIRST_SITE;
        size_t next_depth = depth + 2 * is_begin - 1;
        if (__builtin_expect(delta >= WIDE_DELTA || operation >= WIDE_OPERATION || next_depth > DEPTH_LIMIT,
                             0))
            break;
        stored[i] = (uint16_t)operation;
        *after_begin = *after_end = (uint8_t)delta;
        after_begin += follows_begin;
        after_end += follows_begin ^ 1;
        covered += (int64_t)delta & -(int64_t)(depth != 0);
        open[depth].start = time;
        open[depth].site = operation;
        depth = next_depth;
        follows_begin = is_begin;
        last = time;
    }
    encoder->operations.count += i;
    encoder->after_begin.count = (size_t)(after_begin - encoder->after_begin.items);
    encoder->after_end.count = (size_t)(after_end - encoder->after_end.items);
    encoder->open.count = depth;
    encoder->last = last;
    encoder->covered = covered;
    return i;
}

static void add_any(struct zone_encoder *encoder, uint32_t operation, int64_t time)
{
    bool is_begin = operation >= FIRST_SITE;
    if (encoder->open.count == (is_begin ? DEPTH_LIMIT : 0))
        return;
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
    if (!encoder->operations.count)
        start_block(encoder, times[0]);
    array_reserve(&encoder->operations, encoder->operations.count + count);
    array_reserve(&encoder->after_begin, encoder->after_begin.count + count);
    array_reserve(&encoder->after_end, encoder->after_end.count + count);
    array_reserve(&encoder->open, encoder->open.count + count + 1);
    for (size_t at = 0; (at += add_plain(encoder, operations + at, times + at, count - at)) < count; at++)
        add_any(encoder, operations[at], times[at]);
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
    encoder->operations.count = 0;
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
