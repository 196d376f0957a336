/* Whether a zone passes is settled at its begin. The children of one that does not go to its parent. */
#include "capture/filter/excerpt_source.h"

enum {
    BATCH_OPERATIONS = 1024,
    USUAL_STEP_NS = 10, /* dividing by a constant is several times as fast */
};

struct zone_copier {
    struct excerpt_source *source;
    uint32_t track;
    struct source_track *state;
    bool wants_zones;
};

/* Turns the times into steps. */
static void write_zones(const struct zone_copier *copier, const uint32_t *operations, int64_t *times,
                        size_t count)
{
    struct excerpt_source *source = copier->source;
    const uint64_t shift_ns = (uint64_t)source->shift_ns, step_ns = (uint64_t)source->excerpt->step_ns;
    for (size_t i = 0; i < count && step_ns == USUAL_STEP_NS; i++)
        times[i] = (int64_t)(((uint64_t)times[i] + shift_ns) / USUAL_STEP_NS);
    for (size_t i = 0; i < count && step_ns != USUAL_STEP_NS; i++)
        times[i] = (int64_t)(((uint64_t)times[i] + shift_ns) / step_ns);
    if (count)
        writer_zones(source->excerpt->writer, excerpt_track(source, copier->track), operations, times, count);
}

static uint32_t judge(const struct zone_copier *copier, uint32_t site)
{
    struct excerpt_source *source = copier->source;
    uint32_t verdict = copier->wants_zones && excerpt_wants_category(source, site)
                           ? copier_use(&source->copier, OF_SITE, site)
                           : ZONE_CUT;
    if (site < source->operations.count)
        source->operations.items[site] = verdict;
    return verdict;
}

static void enter(const struct zone_copier *copier)
{
    const struct excerpt_filter *filter = copier->source->filter;
    copier->state->is_entered = true;
    array_each (zone, &copier->source->open) {
        uint32_t operation = filter->keeps_begun ? judge(copier, zone->site) : ZONE_CUT;
        array_push(&copier->state->kept, operation != ZONE_CUT);
        write_zones(copier, &operation, &(int64_t){MAX(zone->start, filter->start_ns)},
                    operation != ZONE_CUT);
    }
}

/* Stops before the first operation at or after the filter's start, and returns whether there is one. */
static bool skip_to_start(struct excerpt_source *source, struct zone_decoder *decoder)
{
    while (decoder->at < decoder->count) {
        struct zone_decoder before = *decoder;
        struct cursor wide_before = *decoder->wide;
        uint32_t operation = zone_decoder_next(decoder);
        if (decoder->time_ns >=
            source->filter->start_ns + (source->filter->is_half_open && operation < FIRST_SITE)) {
            *decoder = before;
            *decoder->wide = wide_before;
            return true;
        }
        open_zones_apply(&source->open, operation, decoder->time_ns);
    }
    return false;
}

/* Returns false once the filter's end has passed. The decoder comes by value so that it stays in registers.
 */
static bool copy_operations(const struct zone_copier *copier, struct zone_decoder decoder)
{
    const int64_t end_ns = copier->source->filter->end_ns;
    const int64_t last_begin_ns = end_ns - copier->source->filter->is_half_open;
    const u32_array verdicts = copier->source->operations;
    byte_array *kept = &copier->state->kept;
    uint32_t operations[BATCH_OPERATIONS];
    int64_t times[BATCH_OPERATIONS];
    while (decoder.at < decoder.count && decoder.time_ns <= end_ns) {
        array_reserve(kept, kept->count + BATCH_OPERATIONS);
        uint8_t *const bottom = kept->items, *top = bottom + kept->count;
        size_t count = 0;
        for (size_t last = MIN(decoder.count, decoder.at + BATCH_OPERATIONS); decoder.at < last;) {
            uint32_t operation = zone_decoder_next(&decoder);
            if (decoder.time_ns > end_ns)
                break;
            bool passes;
            if (operation >= FIRST_SITE) {
                uint32_t verdict = operation < verdicts.count ? verdicts.items[operation] : 0;
                operation = verdict ? verdict : judge(copier, operation);
                *top++ = passes = operation != ZONE_CUT && decoder.time_ns <= last_begin_ns;
            } else {
                passes = top > bottom && *--top;
            }
            operations[count] = operation;
            times[count] = decoder.time_ns;
            count += passes;
        }
        kept->count = (size_t)(top - bottom);
        write_zones(copier, operations, times, count);
    }
    return decoder.time_ns <= end_ns;
}

static void leave(const struct zone_copier *copier, int64_t time_ns)
{
    for (byte_array *kept = &copier->state->kept; kept->count; kept->count--)
        write_zones(copier, &(uint32_t){ZONE_CUT}, &(int64_t){time_ns}, *array_last(kept));
    copier->state->is_entered = false;
}

/* Returns false once the filter's end has passed. */
static bool copy_block(const struct zone_copier *copier, const struct block *block, bool is_last)
{
    struct excerpt_source *source = copier->source;
    struct capture *capture = source->capture;
    struct source_track *state = copier->state;
    struct zone_decoder decoder;
    struct cursor wide;
    if (!capture_load(capture, block, &capture->contents) ||
        !zone_decoder_start(&decoder, &wide, block, &capture->contents, &source->open))
        return true;
    if (state->is_entered && state->kept.count != source->open.count) /* damage has taken a block */
        leave(copier, block->first_ns);
    if (!state->is_entered && (skip_to_start(source, &decoder) || (is_last && source->filter->keeps_begun)))
        enter(copier);
    return copy_operations(copier, decoder);
}

void excerpt_copy_zones(struct excerpt_source *source)
{
    const struct capture *capture = source->capture;
    struct zone_copier copier = {.source = source,
                                 .wants_zones = excerpt_wants_series(source, EXCERPT_ZONES)};
    source->operations.count = 0;
    array_extend(&source->operations, capture->sites.count);
    for (copier.track = 1; copier.track < capture->tracks.count; copier.track++) {
        const struct capture_track *track = &capture->tracks.items[copier.track];
        struct source_track *state = copier.state = &source->tracks.items[copier.track];
        if (!track->zone_blocks.count || !excerpt_wants_track(source, copier.track))
            continue;
        if (!copier.wants_zones &&
            !(state->kept.count && memchr(state->kept.items, true, state->kept.count))) {
            leave(&copier, 0);
            continue;
        }
        array_each (block, &track->zone_blocks) {
            bool is_last = block == array_last(&track->zone_blocks);
            int64_t last_ns = block->last_ns + (is_last ? capture_open_tail_ns(capture, track) : 0);
            if ((state->is_entered || last_ns >= source->filter->start_ns) &&
                (block->first_ns > source->filter->end_ns || !copy_block(&copier, block, is_last)))
                break;
        }
    }
}
