/* Reads whole zones from chosen blocks of one track, for those who must not pass over all of them. */
#ifndef JUDDER_ANALYSIS_QUERY_BLOCK_ZONES_H
#define JUDDER_ANALYSIS_QUERY_BLOCK_ZONES_H

#include "analysis/query/walk.h"
#include "capture/codec/zone_decoder.h"

typedef void zone_visitor(void *context, const struct whole_zone *zone);

/* Zeroed but for the capture, it is ready. The track may be changed between calls. */
struct zone_reader {
    struct capture *capture;
    uint32_t track;
    struct block_contents contents;
    open_zone_array open;
    struct cursor wide;
};

/* The position of the first block that reaches `time_ns`, or of the last if zones stay open after it. */
size_t zone_blocks_first_reaching(const struct capture_track *track, int64_t time_ns);

/* For the function below. */
bool zone_reader_start(struct zone_reader *reader, size_t block, struct zone_decoder *decoder);

/* Gives the zones that end in a block, in that order. Inline, so that it fuses with the visitor. */
__attribute__((always_inline)) static inline void zone_reader_block(struct zone_reader *reader, size_t block,
                                                                    zone_visitor *visit, void *context)
{
    struct zone_decoder started;
    if (!zone_reader_start(reader, block, &started))
        return;
    for (struct zone_decoder decoder = started; decoder.at < decoder.count;) {
        uint32_t operation = zone_decoder_next(&decoder);
        if (operation >= FIRST_SITE) {
            array_push(&reader->open, (struct open_zone){decoder.time_ns, operation});
        } else if (reader->open.count) {
            const struct open_zone *zone = &reader->open.items[--reader->open.count];
            visit(context,
                  &(struct whole_zone){reader->track, zone->site, (uint32_t)reader->open.count + 1,
                                       zone->start, decoder.time_ns, operation == ZONE_END, ROOT_PATH});
        }
    }
    reader->capture->damaged_blocks += reader->wide.broken;
}

/* Gives the zones that the block just read has left open, if they began by `limit_ns`. Their ends are found
 * by bisection, however far away they are. */
void zone_reader_finish(struct zone_reader *reader, size_t block, int64_t limit_ns, zone_visitor *visit,
                        void *context);

/* Gives at least the track's zones that touch the window, in the order of their ends. */
__attribute__((always_inline)) static inline void
zone_reader_window(struct zone_reader *reader, struct interval window, zone_visitor *visit, void *context)
{
    const struct capture_track *track = &reader->capture->tracks.items[reader->track];
    size_t first = zone_blocks_first_reaching(track, window.start_ns), end = first;
    for (; end < track->zone_blocks.count && track->zone_blocks.items[end].first_ns <= window.end_ns; end++)
        zone_reader_block(reader, end, visit, context);
    if (end > first)
        zone_reader_finish(reader, end - 1, window.end_ns, visit, context);
}

void zone_reader_free(struct zone_reader *reader);

#endif
