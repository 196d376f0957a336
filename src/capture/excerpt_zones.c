/* Whether a zone passes is settled at its begin. The children of one that does not go to its parent. */
#include "capture/excerpt_source.h"

enum {
    BATCH_OPERATIONS = 1024
};

struct zone_copier {
    struct excerpt_source *source;
    uint32_t track;
    struct source_track *state;
    bool wants_zones;
    size_t count;
    uint32_t operations[BATCH_OPERATIONS];
    int64_t steps[BATCH_OPERATIONS]; /* nanoseconds until they are written */
};

static void write_batch(struct zone_copier *copier)
{
    struct excerpt_source *source = copier->source;
    int64_t step_ns = source->excerpt->step_ns;
    for (size_t i = 0; i < copier->count; i++)
        copier->steps[i] = (copier->steps[i] + source->shift_ns) / step_ns;
    if (copier->count)
        writer_zones(source->excerpt->writer, excerpt_track(source, copier->track), copier->operations,
                     copier->steps, copier->count);
    copier->count = 0;
}

static inline void add(struct zone_copier *copier, uint32_t operation, int64_t time_ns)
{
    copier->operations[copier->count] = operation;
    copier->steps[copier->count] = time_ns;
    if (++copier->count == BATCH_OPERATIONS)
        write_batch(copier);
}

static inline void begin(struct zone_copier *copier, uint32_t site, int64_t time_ns)
{
    struct excerpt_source *source = copier->source;
    site = site < source->operations.count ? site : 0;
    uint32_t *operation = &source->operations.items[site];
    if (!*operation)
        *operation = copier->wants_zones && excerpt_wants_category(source, site) ? excerpt_site(source, site)
                                                                                 : ZONE_CUT;
    array_push(&copier->state->kept, *operation != ZONE_CUT);
    if (*operation != ZONE_CUT)
        add(copier, *operation, time_ns);
}

static inline void end(struct zone_copier *copier, uint32_t operation, int64_t time_ns)
{
    byte_array *kept = &copier->state->kept;
    if (kept->count && kept->items[--kept->count])
        add(copier, operation, time_ns);
}

static void enter(struct zone_copier *copier)
{
    const struct excerpt_filter *filter = copier->source->filter;
    copier->state->is_entered = true;
    array_each (zone, &copier->source->open) {
        if (filter->keeps_begun)
            begin(copier, zone->site, MAX(zone->start, filter->start_ns));
        else
            array_push(&copier->state->kept, false);
    }
}

/* Returns false once the filter's end has passed. */
static bool copy_block(struct zone_copier *copier, const struct block *block, bool is_last)
{
    struct excerpt_source *source = copier->source;
    struct capture *capture = source->capture;
    struct source_track *state = copier->state;
    struct zone_decoder decoder;
    struct cursor wide;
    if (!capture_load(capture, block, &capture->contents) ||
        !zone_decoder_start(&decoder, &wide, block, &capture->contents, &source->open))
        return true;
    /* Damage has taken a block from between. */
    if (state->is_entered && state->kept.count != source->open.count) {
        while (state->kept.count)
            end(copier, ZONE_CUT, block->first_ns);
        state->is_entered = false;
    }
    const int64_t start_ns = source->filter->start_ns, end_ns = source->filter->end_ns;
    while (decoder.at < decoder.count) {
        uint32_t operation = zone_decoder_next(&decoder);
        if (!state->is_entered && decoder.time_ns < start_ns) {
            if (operation >= FIRST_SITE)
                array_push(&source->open, (struct open_zone){decoder.time_ns, operation});
            else
                source->open.count -= source->open.count > 0;
            continue;
        }
        if (!state->is_entered)
            enter(copier);
        if (decoder.time_ns > end_ns)
            return false;
        if (operation >= FIRST_SITE)
            begin(copier, operation, decoder.time_ns);
        else
            end(copier, operation, decoder.time_ns);
    }
    if (is_last && !state->is_entered && source->filter->keeps_begun)
        enter(copier);
    return true;
}

void excerpt_copy_zones(struct excerpt_source *source)
{
    const struct capture *capture = source->capture;
    struct zone_copier copier = {.source = source,
                                 .wants_zones = excerpt_wants_series(source, EXCERPT_ZONES)};
    source->operations.count = 0;
    array_extend(&source->operations, capture->sites.count + 1);
    for (copier.track = 1; copier.track < capture->tracks.count; copier.track++) {
        const struct capture_track *track = &capture->tracks.items[copier.track];
        struct source_track *state = copier.state = &source->tracks.items[copier.track];
        if (!track->zone_blocks.count || !excerpt_wants_track(source, copier.track))
            continue;
        if (!copier.wants_zones &&
            !(state->kept.count && memchr(state->kept.items, true, state->kept.count))) {
            state->is_entered = false;
            state->kept.count = 0;
            continue;
        }
        array_each (block, &track->zone_blocks) {
            bool is_last = block == array_last(&track->zone_blocks);
            int64_t last_ns = block->last_ns + (is_last ? capture_open_tail_ns(capture, track) : 0);
            if ((state->is_entered || last_ns >= source->filter->start_ns) &&
                (block->first_ns > source->filter->end_ns || !copy_block(&copier, block, is_last)))
                break;
        }
        write_batch(&copier);
    }
}
