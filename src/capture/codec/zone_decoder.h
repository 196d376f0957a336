/* Steps through the events of one block of zones. Inline, so that it fuses with its caller's loop. */
#ifndef JUDDER_CAPTURE_CODEC_ZONE_DECODER_H
#define JUDDER_CAPTURE_CODEC_ZONE_DECODER_H

#include "capture/codec/block.h"
#include "capture/codec/zone_columns.h"
#include "capture/model/model.h"

typedef ARRAY(struct open_zone) open_zone_array;

static inline void open_zones_apply(open_zone_array *open, uint32_t operation, int64_t time_ns)
{
    if (operation >= FIRST_SITE)
        array_push(open, (struct open_zone){time_ns, operation});
    else
        open->count -= open->count > 0;
}

struct zone_decoder {
    const uint8_t *low, *high;
    const uint8_t *after_begin, *after_end;
    size_t at, count;
    size_t follows_begin;
    int64_t time_ns, step_ns;
    int64_t last_ns;
    struct cursor *wide;
};

/* Checks that the columns agree with each other, and fills `open` with the zones open at the block's start.
 * `wide` is storage for the decoder, apart from it so that the rest can live in registers. */
bool zone_decoder_start(struct zone_decoder *decoder, struct cursor *wide, const struct block *block,
                        const struct block_contents *contents, open_zone_array *open);

/* Returns the next operation and moves `time_ns` to its time. Call it while `at < count`. */
static inline uint32_t zone_decoder_next(struct zone_decoder *decoder)
{
    uint32_t operation = decoder->low[decoder->at] | (uint32_t)decoder->high[decoder->at] << 8;
    uint64_t delta = *(decoder->follows_begin ? decoder->after_begin : decoder->after_end);
    decoder->at++;
    decoder->after_begin += decoder->follows_begin;
    decoder->after_end += decoder->follows_begin ^ 1;
    decoder->follows_begin = operation >= FIRST_SITE;
    if (__builtin_expect(operation == WIDE_OPERATION, 0))
        operation = (uint32_t)cursor_get_below(decoder->wide, ID_LIMIT);
    if (__builtin_expect(delta == WIDE_DELTA, 0))
        delta = cursor_get_below(
            decoder->wide,
            (uint64_t)MAX(decoder->last_ns - decoder->time_ns, 0) / (uint64_t)decoder->step_ns + 1);
    decoder->time_ns += (int64_t)delta * decoder->step_ns;
    return operation;
}

#endif
