/* A scene with few enough zones decodes them all. Any other is put together from tiles, as a map is:
 * stretches of one track, merged at one grain and kept for later scenes. Each scene works on its tiles for a
 * bounded time, and only outlines what it does not get to. */
#include "analysis/block_zones.h"
#include "picture/scene_parts.h"

enum {
    ZONE_BUDGET = 750000, /* 10 to 20 ms */
    BLOCK_COST = 1000,
    TILE_GRAINS = 128,
    MOST_TILE_BYTES = 96 << 20,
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
    struct scene *scene;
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

static void add_to_scene(void *context, const struct whole_zone *zone)
{
    struct scene *scene = context;
    struct lane *lane =
        scene_shows(scene, zone->start_ns, zone->end_ns) ? scene_lane(scene, zone->track) : NULL;
    if (!lane)
        return;
    /* Spans that overlap without nesting go below each other. */
    const box_rows *rows = &lane->layers[LAYER_ZONES];
    size_t level = zone->depth - 1;
    while (level < rows->count && rows->items[level].count &&
           array_last(&rows->items[level])->end_ns > zone->start_ns)
        level++;
    scene_add_site(scene, lane, LAYER_ZONES, level, box_of_zone(zone));
}

__attribute__((always_inline)) static inline void add_to_rows(void *context, const struct whole_zone *zone)
{
    const struct gathering *gathering = context;
    if (zone->depth <= gathering->scene->is.depth)
        box_row_add(box_rows_at(gathering->rows, zone->depth - 1), box_of_zone(zone), gathering->grain_ns);
}

/* What add_to_scene() does, in half the time, while nothing is sought. */
__attribute__((always_inline)) static inline void add_if_shown(void *context, const struct whole_zone *zone)
{
    if (scene_shows(((const struct gathering *)context)->scene, zone->start_ns, zone->end_ns))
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
    struct tiles *tiles = gathering->scene->is.tiles;
    int64_t tile_ns = gathering->tile_grain_ns * TILE_GRAINS;
    struct tile_key key = {gathering->tile_grain_ns, blocks->items[block].first_ns / tile_ns,
                           gathering->reader.track, (uint32_t)gathering->scene->is.depth};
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
static void add_merged(struct scene *scene, box_row *row, struct box box)
{
    if (!scene_shows(scene, box.start_ns, box.end_ns))
        return;
    while (row->count && !array_last(row)->label && array_last(row)->end_ns > box.start_ns)
        row->count--;
    box_row_add(row, box, scene->grain_ns);
}

/* Returns the block after the tile's last. */
static size_t add_tile(struct gathering *gathering, box_rows *rows, const block_array *blocks, size_t block)
{
    struct scene *scene = gathering->scene;
    int64_t tile_ns = gathering->tile_grain_ns * TILE_GRAINS,
            end_ns = (blocks->items[block].first_ns / tile_ns + 1) * tile_ns;
    struct tile *tile = tile_at(gathering, blocks, block);
    gathering->rows = &tile->rows;
    gathering->grain_ns = gathering->tile_grain_ns;
    scene->is.tiles->bytes -= bytes_of(tile);
    for (; tile->next_block < blocks->count && blocks->items[tile->next_block].first_ns < end_ns &&
           gathering->budget > 0;
         tile->next_block++) {
        gathering->budget -= BLOCK_COST + blocks->items[tile->next_block].count;
        zone_reader_block(&gathering->reader, tile->next_block, add_to_rows, gathering);
    }
    scene->is.tiles->bytes += bytes_of(tile);
    for (size_t level = 0; level < tile->rows.count; level++)
        array_each (box, &tile->rows.items[level])
            add_merged(scene, box_rows_at(rows, level), *box);
    for (block = tile->next_block; block < blocks->count && blocks->items[block].first_ns < end_ns; block++) {
        const struct block *left = &blocks->items[block];
        scene->is_pending = true;
        add_merged(scene, box_rows_at(rows, 0),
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
    struct scene *scene = gathering->scene;
    const block_array *blocks = &scene->is.capture->tracks.items[lane->track].zone_blocks;
    while (block < blocks->count && blocks->items[block].first_ns <= scene->is.window.end_ns)
        block = add_tile(gathering, &lane->layers[LAYER_ZONES], blocks, block);
    if (scene->is_pending || !blocks->items[block - 1].open_zones)
        return;
    zone_reader_block(&gathering->reader, block - 1, ignore_zone, NULL);
    zone_reader_finish(&gathering->reader, block - 1, scene->is.window.end_ns, add_to_scene, scene);
}

/* Gives lanes to the tracks with blocks in the window, and returns what decoding those would cost. */
static int64_t add_lanes(struct scene *scene)
{
    int64_t cost = 0;
    for (uint32_t id = 1; id < scene->is.capture->tracks.count; id++) {
        const struct capture_track *track = &scene->is.capture->tracks.items[id];
        for (size_t at = zone_blocks_first_reaching(track, scene->is.window.start_ns);
             at < track->zone_blocks.count &&
             track->zone_blocks.items[at].first_ns <= scene->is.window.end_ns && scene_lane(scene, id) &&
             cost <= ZONE_BUDGET;
             at++)
            cost += BLOCK_COST + track->zone_blocks.items[at].count;
    }
    return cost;
}

static void add_spans(struct scene *scene)
{
    interval_array windows = {.items = &scene->is.window, .count = 1};
    scene->is_omitted[OMITTED_SPANS] = scene_cost(scene, &scene->is.capture->span_blocks) > EVENT_BUDGET;
    if (!scene->is_omitted[OMITTED_SPANS])
        walk_spans(&(struct walk){
            .capture = scene->is.capture, .windows = &windows, .on_zone = add_to_scene, .context = scene});
}

void scene_add_zones(struct scene *scene)
{
    struct gathering gathering = {scene, {.capture = scene->is.capture}, ZONE_BUDGET, .tile_grain_ns = 1};
    bool needs_tiles = add_lanes(scene) > ZONE_BUDGET;
    scene->is_omitted[OMITTED_FIND] = needs_tiles && scene->is_sought.count;
    while (gathering.tile_grain_ns <= MIN(scene->grain_ns, TIME_LIMIT_NS / TILE_GRAINS) / 4)
        gathering.tile_grain_ns *= 4;
    if (scene->is.tiles->bytes > MOST_TILE_BYTES || scene->is.tiles->revision != scene->is.capture->revision)
        tiles_free(scene->is.tiles);
    scene->is.tiles->revision = scene->is.capture->revision;
    for (struct lane *lane = scene->lanes; lane < scene->lanes + scene->lane_count; lane++) {
        const struct capture_track *track = &scene->is.capture->tracks.items[lane->track];
        size_t block = zone_blocks_first_reaching(track, scene->is.window.start_ns);
        gathering.reader.track = lane->track;
        gathering.rows = &lane->layers[LAYER_ZONES];
        gathering.grain_ns = scene->grain_ns;
        if (!needs_tiles && scene->is_sought.count)
            zone_reader_window(&gathering.reader, scene->is.window, add_to_scene, scene);
        else if (!needs_tiles)
            zone_reader_window(&gathering.reader, scene->is.window, add_if_shown, &gathering);
        else if (block < track->zone_blocks.count &&
                 track->zone_blocks.items[block].first_ns <= scene->is.window.end_ns)
            add_tiles(&gathering, lane, block);
    }
    zone_reader_free(&gathering.reader);
    add_spans(scene);
}

void tiles_free(struct tiles *tiles)
{
    array_each (tile, &tiles->all)
        box_rows_free(&tile->rows);
    array_free(&tiles->all);
    intern_free(&tiles->numbers);
    *tiles = (struct tiles){0};
}
