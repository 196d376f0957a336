#include "analysis/query/block_zones.h"

struct finishing {
    open_zone_array waiting; /* the outermost first */
    zone_visitor *visit;
    void *context;
};

size_t zone_blocks_first_reaching(const struct capture_track *track, int64_t time_ns)
{
    const block_array *blocks = &track->zone_blocks;
    size_t low = 0, high = blocks->count - (blocks->count && array_last(blocks)->open_zones);
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (blocks->items[middle].last_ns >= time_ns)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

bool zone_reader_start(struct zone_reader *reader, size_t block, struct zone_decoder *decoder)
{
    const struct block *header = &reader->capture->tracks.items[reader->track].zone_blocks.items[block];
    bool is_loaded = capture_load(reader->capture, header, &reader->contents),
         is_sound = is_loaded &&
                    zone_decoder_start(decoder, &reader->wide, header, &reader->contents, &reader->open);
    reader->capture->damaged_blocks += is_loaded && !is_sound;
    reader->open.count = is_sound ? reader->open.count : 0;
    return is_sound;
}

static bool starts_inside(struct zone_reader *reader, size_t block, const open_zone_array *zones)
{
    struct zone_decoder decoder;
    return zone_reader_start(reader, block, &decoder) && reader->open.count >= zones->count &&
           reader->open.items[zones->count - 1].start == array_last(zones)->start;
}

/* The last block that starts inside the innermost of the zones, or `block` if no later one does. Most zones
 * end soon, so the steps start small. */
static size_t last_inside(struct zone_reader *reader, size_t block, const open_zone_array *zones)
{
    size_t beyond = reader->capture->tracks.items[reader->track].zone_blocks.count;
    for (size_t step = 1; block + 1 < beyond; step *= 2) {
        size_t tried = block + MIN(step, (beyond - block) / 2);
        *(starts_inside(reader, tried, zones) ? &block : &beyond) = tried;
        step = MIN(step, beyond);
    }
    return block;
}

static void take_end(void *context, const struct whole_zone *zone)
{
    struct finishing *finishing = context;
    if (zone->depth == finishing->waiting.count && zone->start_ns == array_last(&finishing->waiting)->start) {
        finishing->waiting.count--;
        finishing->visit(finishing->context, zone);
    }
}

void zone_reader_finish(struct zone_reader *reader, size_t block, int64_t limit_ns, zone_visitor *visit,
                        void *context)
{
    const struct capture_track *track = &reader->capture->tracks.items[reader->track];
    struct finishing finishing = {.visit = visit, .context = context};
    open_zone_array *waiting = &finishing.waiting;
    array_each (zone, &reader->open)
        if (zone->start <= limit_ns)
            array_push(waiting, *zone);
    while (waiting->count) {
        size_t last = last_inside(reader, block, waiting);
        if (last > block) {
            zone_reader_block(reader, block = last, take_end, &finishing);
            continue;
        }
        /* The file ends here, or is damaged. */
        int64_t end_ns =
            track->zone_blocks.items[block].last_ns +
            (block + 1 == track->zone_blocks.count ? capture_open_tail_ns(reader->capture, track) : 0);
        take_end(&finishing,
                 &(struct whole_zone){reader->track, array_last(waiting)->site, (uint32_t)waiting->count,
                                      array_last(waiting)->start, end_ns, false, ROOT_PATH});
    }
    array_free(waiting);
}

void zone_reader_free(struct zone_reader *reader)
{
    block_contents_free(&reader->contents);
    array_free(&reader->open);
}
