/* A timeline with few enough zones decodes them all. Any other is put together from tiles, as a map is:
 * stretches of one track, merged at one grain and kept for later timelines. Each timeline works on its tiles
 * for a bounded time, and only outlines what it does not get to. */
#include "analysis/query/block_zones.h"
#include "output/view_model/timeline_parts.h"

enum {
    ZONE_BUDGET = 750000, /* 10 to 20 ms */
    BLOCK_COST = 1000,
    TILE_GRAINS = 128,
    MAX_TILE_BYTES = 96 << 20,
};

/* It holds the zones that end in the blocks that start in its time. */
struct tile {
    size_t next_block;
    box_rows rows;
};

struct tile_key {
    int64_t grain_ns, position;
    uint32_t track, depth;
};

struct gathering {
    struct timeline *timeline;
    struct zone_reader reader;
    int64_t budget;
    int64_t tile_grain_ns;
    box_rows *rows; /* those that zones now go to, and their grain */
    int64_t grain_ns;
};

static struct box box_of_zone(const struct whole_zone *zone)
{
    struct box box = box_of(zone->start_ns, zone->end_ns, zone->site);
    box.is_unfinished = !zone->is_finished;
    return box;
}

static void add_to_timeline(void *context, const struct whole_zone *zone)
{
    struct timeline *timeline = context;
    struct lane *lane =
        timeline_shows(timeline, zone->start_ns, zone->end_ns) ? timeline_lane(timeline, zone->track) : NULL;
    if (!lane)
        return;
    /* Spans that overlap without nesting go below each other. */
    const box_rows *rows = &lane->layers[LAYER_ZONES];
    size_t level = zone->depth - 1;
    while (level < rows->count && rows->items[level].count &&
           array_last(&rows->items[level])->end_ns > zone->start_ns)
        level++;
    timeline_add_site(timeline, lane, LAYER_ZONES, level, box_of_zone(zone));
}

__attribute__((always_inline)) static inline void add_to_rows(void *context, const struct whole_zone *zone)
{
    const struct gathering *gathering = context;
    if (zone->depth <= gathering->timeline->is.depth)
        box_row_add(box_rows_at(gathering->rows, zone->depth - 1), box_of_zone(zone), gathering->grain_ns);
}

/* What add_to_timeline() does, in half the time, while nothing is sought. */
__attribute__((always_inline)) static inline void add_if_shown(void *context, const struct whole_zone *zone)
{
    if (timeline_shows(((const struct gathering *)context)->timeline, zone->start_ns, zone->end_ns))
        add_to_rows(context, zone);
}

static size_t bytes_of(const struct tile *tile)
{
    size_t bytes = 0;
    array_each (row, &tile->rows)
        bytes += sizeof *row + row->capacity * sizeof *row->items;
    return bytes;
}

static struct tile *tile_at(struct gathering *gathering, const block_array *blocks, size_t block)
{
    struct tiles *tiles = gathering->timeline->is.tiles;
    int64_t tile_ns = gathering->tile_grain_ns * TILE_GRAINS;
    struct tile_key key = {gathering->tile_grain_ns, blocks->items[block].first_ns / tile_ns,
                           gathering->reader.track, (uint32_t)gathering->timeline->is.depth};
    uint32_t number = intern_bytes(&tiles->numbers, &key, sizeof key);
    if (number > tiles->all.count) {
        while (block && blocks->items[block - 1].first_ns / tile_ns == key.position)
            block--;
        array_push(&tiles->all, (struct tile){.next_block = block});
        tiles->bytes += sizeof key + sizeof *tiles->all.items;
    }
    return &tiles->all.items[number - 1];
}

/* A zone that ends in a tile may begin in the outline of an earlier one, and replaces that. */
static void add_merged(struct timeline *timeline, box_row *row, struct box box)
{
    if (!timeline_shows(timeline, box.start_ns, box.end_ns))
        return;
    while (row->count && !array_last(row)->label && array_last(row)->end_ns > box.start_ns)
        row->count--;
    box_row_add(row, box, timeline->grain_ns);
}

/* Returns the block after the tile's last. */
static size_t add_tile(struct gathering *gathering, box_rows *rows, const block_array *blocks, size_t block)
{
    struct timeline *timeline = gathering->timeline;
    int64_t tile_ns = gathering->tile_grain_ns * TILE_GRAINS,
            end_ns = (blocks->items[block].first_ns / tile_ns + 1) * tile_ns;
    struct tile *tile = tile_at(gathering, blocks, block);
    gathering->rows = &tile->rows;
    gathering->grain_ns = gathering->tile_grain_ns;
    timeline->is.tiles->bytes -= bytes_of(tile);
    for (; tile->next_block < blocks->count && blocks->items[tile->next_block].first_ns < end_ns &&
           gathering->budget > 0;
         tile->next_block++) {
        gathering->budget -= BLOCK_COST + blocks->items[tile->next_block].count;
        zone_reader_block(&gathering->reader, tile->next_block, add_to_rows, gathering);
    }
    timeline->is.tiles->bytes += bytes_of(tile);
    for (size_t level = 0; level < tile->rows.count; level++)
        array_each (box, &tile->rows.items[level])
            add_merged(timeline, box_rows_at(rows, level), *box);
    for (block = tile->next_block; block < blocks->count && blocks->items[block].first_ns < end_ns; block++) {
        const struct block *left = &blocks->items[block];
        timeline->is_pending = true;
        add_merged(timeline, box_rows_at(rows, 0),
                   (struct box){left->first_ns, left->last_ns, left->total, .count = left->count});
    }
    return block;
}

static void ignore_zone(void *context, const struct whole_zone *zone)
{
    (void)context, (void)zone;
}

static void add_tiles(struct gathering *gathering, struct lane *lane, size_t block)
{
    struct timeline *timeline = gathering->timeline;
    const block_array *blocks = &timeline->is.capture->tracks.items[lane->track].zone_blocks;
    while (block < blocks->count && blocks->items[block].first_ns <= timeline->is.window.end_ns)
        block = add_tile(gathering, &lane->layers[LAYER_ZONES], blocks, block);
    if (timeline->is_pending || !blocks->items[block - 1].open_zones)
        return;
    zone_reader_block(&gathering->reader, block - 1, ignore_zone, NULL);
    zone_reader_finish(&gathering->reader, block - 1, timeline->is.window.end_ns, add_to_timeline, timeline);
}

/* Gives lanes to the tracks with blocks in the window, and returns what decoding those would cost. */
static int64_t add_lanes(struct timeline *timeline)
{
    int64_t cost = 0;
    for (uint32_t id = 1; id < timeline->is.capture->tracks.count; id++) {
        const struct capture_track *track = &timeline->is.capture->tracks.items[id];
        for (size_t at = zone_blocks_first_reaching(track, timeline->is.window.start_ns);
             at < track->zone_blocks.count &&
             track->zone_blocks.items[at].first_ns <= timeline->is.window.end_ns &&
             timeline_lane(timeline, id) && cost <= ZONE_BUDGET;
             at++)
            cost += BLOCK_COST + track->zone_blocks.items[at].count;
    }
    return cost;
}

static void add_spans(struct timeline *timeline)
{
    interval_array windows = {.items = &timeline->is.window, .count = 1};
    timeline->is_omitted[OMITTED_SPANS] =
        timeline_cost(timeline, &timeline->is.capture->span_blocks) > EVENT_BUDGET;
    if (!timeline->is_omitted[OMITTED_SPANS])
        walk_spans(&(struct walk){.capture = timeline->is.capture,
                                  .windows = &windows,
                                  .on_zone = add_to_timeline,
                                  .context = timeline});
}

void timeline_add_zones(struct timeline *timeline)
{
    struct gathering gathering = {
        timeline, {.capture = timeline->is.capture}, ZONE_BUDGET, .tile_grain_ns = 1};
    bool needs_tiles = add_lanes(timeline) > ZONE_BUDGET;
    timeline->is_omitted[OMITTED_FIND] = needs_tiles && timeline->is_sought.count;
    while (gathering.tile_grain_ns <= MIN(timeline->grain_ns, TIME_LIMIT_NS / TILE_GRAINS) / 4)
        gathering.tile_grain_ns *= 4;
    if (timeline->is.tiles->bytes > MAX_TILE_BYTES ||
        timeline->is.tiles->revision != timeline->is.capture->revision)
        tiles_free(timeline->is.tiles);
    timeline->is.tiles->revision = timeline->is.capture->revision;
    for (struct lane *lane = timeline->lanes; lane < timeline->lanes + timeline->lane_count; lane++) {
        const struct capture_track *track = &timeline->is.capture->tracks.items[lane->track];
        size_t block = zone_blocks_first_reaching(track, timeline->is.window.start_ns);
        gathering.reader.track = lane->track;
        gathering.rows = &lane->layers[LAYER_ZONES];
        gathering.grain_ns = timeline->grain_ns;
        if (!needs_tiles && timeline->is_sought.count)
            zone_reader_window(&gathering.reader, timeline->is.window, add_to_timeline, timeline);
        else if (!needs_tiles)
            zone_reader_window(&gathering.reader, timeline->is.window, add_if_shown, &gathering);
        else if (block < track->zone_blocks.count &&
                 track->zone_blocks.items[block].first_ns <= timeline->is.window.end_ns)
            add_tiles(&gathering, lane, block);
    }
    zone_reader_free(&gathering.reader);
    add_spans(timeline);
}

void tiles_free(struct tiles *tiles)
{
    array_each (tile, &tiles->all)
        box_rows_free(&tile->rows);
    array_free(&tiles->all);
    intern_free(&tiles->numbers);
    *tiles = (struct tiles){0};
}
