#include "capture/codec/zone_decoder.h"

#include "base/units.h"

static size_t count_begins(const uint8_t *low, const uint8_t *high, size_t count)
{
    uint32_t begins = 0;
    for (size_t i = 0; i < count; i++)
        begins += (uint8_t)((low[i] & 0xfe) | high[i]) != 0;
    return begins;
}

bool zone_decoder_start(struct zone_decoder *decoder, struct cursor *wide, const struct block *block,
                        const struct block_contents *contents, open_zone_array *open)
{
    const byte_array *columns = contents->columns;
    struct cursor preface = cursor_over(&columns[ZONES_PREFACE]);
    *wide = cursor_over(&columns[ZONES_WIDE]);
    *decoder = (struct zone_decoder){
        .low = columns[ZONES_OPERATION_LOW].items,
        .high = columns[ZONES_OPERATION_HIGH].items,
        .after_begin = columns[ZONES_DELTA_AFTER_BEGIN].items,
        .after_end = columns[ZONES_DELTA_AFTER_END].items,
        .count = columns[ZONES_OPERATION_LOW].count,
        .time_ns = block->first_ns,
        .step_ns = (int64_t)cursor_get_below(&preface, SECOND_NS / 1000 + 1),
        .last_ns = block->last_ns,
        .wide = wide,
    };
    if (!decoder->step_ns || !decoder->count || columns[ZONES_OPERATION_HIGH].count != decoder->count)
        return false;

    open->count = 0;
    for (uint64_t depth = cursor_get_below(&preface, DEPTH_LIMIT + 1); depth; depth--) {
        uint32_t site = (uint32_t)cursor_get_below(&preface, ID_LIMIT);
        int64_t age = (int64_t)cursor_get_below(&preface, (uint64_t)(block->first_ns / decoder->step_ns + 1));
        array_push(open, (struct open_zone){block->first_ns - age * decoder->step_ns, site});
    }
    /* With these counts right, stepping needs no bounds check. */
    size_t after_begin = count_begins(decoder->low, decoder->high, decoder->count - 1);
    return !preface.broken && columns[ZONES_DELTA_AFTER_BEGIN].count == after_begin &&
           columns[ZONES_DELTA_AFTER_END].count == decoder->count - after_begin;
}
