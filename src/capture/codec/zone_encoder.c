#include "capture/codec/zone_encoder.h"

#include "capture/codec/zone_packing.h"
#include "capture/codec/zone_summary.h"
#include "capture/model/model.h"

enum {
    SHORTENED_EVENTS = 1024
};

/* A block starts at the last event of the one before, so that it owns all the time up to its own last. */
static void start_block(struct zone_encoder *encoder, int64_t first_event)
{
    if (!encoder->open.count)
        encoder->last = MAX(encoder->last, first_event);
    encoder->first = encoder->last;
    encoder->open_at_start = (uint32_t)encoder->open.count;
    encoder->covered = 0;
    encoder->last_was_begin = false;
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
    byte_array *deltas = encoder->last_was_begin ? &encoder->after_begin : &encoder->after_end;
    uint32_t stored = MIN(operation, WIDE_OPERATION);
    array_push(&encoder->operations, (uint8_t)stored);
    array_push(&encoder->operations_high, (uint8_t)(stored >> 8));
    array_push(deltas, (uint8_t)MIN(delta, WIDE_DELTA));
    encoder->last_was_begin = is_begin;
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

int64_t zone_encoder_add_short(struct zone_encoder *encoder, int64_t time, const uint16_t *operations,
                               const uint16_t *deltas, size_t count)
{
    if (count >= PACKED_GROUP) {
        array_reserve(&encoder->operations, encoder->operations.count + count);
        array_reserve(&encoder->operations_high, encoder->operations.count + count);
        array_reserve(&encoder->after_begin, encoder->after_begin.count + count);
        array_reserve(&encoder->after_end, encoder->after_end.count + count);
        array_reserve(&encoder->open, encoder->open.count + count);
    }
    for (size_t at = 0; at < count;) {
        bool is_in_step = encoder->operations.count && time == encoder->last;
        if (is_in_step) {
            at += zone_encoder_add_groups(encoder, operations + at, deltas + at, count - at);
            time = encoder->last;
        }
        for (size_t end = MIN(at + (is_in_step ? PACKED_GROUP : 1), count); at < end; at++)
            add_any(encoder, operations[at], time += deltas[at]);
    }
    return time;
}

void zone_encoder_add(struct zone_encoder *encoder, const uint32_t *operations, const int64_t *times,
                      size_t count)
{
    uint16_t short_operations[SHORTENED_EVENTS], deltas[SHORTENED_EVENTS];
    for (size_t at = 0; at < count;) {
        int64_t time = times[at];
        add_any(encoder, operations[at++], time);
        size_t taken = 0;
        for (size_t most = MIN(count - at, SHORTENED_EVENTS); taken < most; taken++, at++) {
            uint64_t delta = (uint64_t)times[at] - (uint64_t)times[at - 1];
            if (operations[at] >= WIDE_OPERATION || delta > UINT16_MAX)
                break;
            short_operations[taken] = (uint16_t)operations[at];
            deltas[taken] = (uint16_t)delta;
        }
        zone_encoder_add_short(encoder, time, short_operations, deltas, taken);
    }
}

struct block zone_encoder_finish_block(struct zone_encoder *encoder, byte_array *payload,
                                       ZSTD_CCtx *compressor)
{
    size_t count = encoder->operations.count;
    block_append_column(payload, compressor, encoder->preface.items, encoder->preface.count, COLUMN_PATTERNS);
    block_append_column(payload, compressor, encoder->operations.items, count, COLUMN_PATTERNS);
    block_append_column(payload, compressor, encoder->operations_high.items, count, COLUMN_PATTERNS);
    block_append_column(payload, compressor, encoder->after_begin.items, encoder->after_begin.count,
                        COLUMN_NOISE);
    block_append_column(payload, compressor, encoder->after_end.items, encoder->after_end.count,
                        COLUMN_NOISE);
    block_append_column(payload, compressor, encoder->wide.items, encoder->wide.count, COLUMN_NOISE);
    zone_summary_append(payload, compressor,
                        (struct cursor[]){cursor_over(&encoder->preface), cursor_over(&encoder->operations),
                                          cursor_over(&encoder->operations_high),
                                          cursor_over(&encoder->after_begin),
                                          cursor_over(&encoder->after_end), cursor_over(&encoder->wide)});
    encoder->operations.count = encoder->preface.count = encoder->wide.count = 0;
    encoder->operations_high.count = encoder->after_begin.count = encoder->after_end.count = 0;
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
    array_free(&encoder->operations_high);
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
