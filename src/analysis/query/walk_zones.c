#include "analysis/query/walk.h"

#include "capture/codec/zone_decoder.h"

enum {
    BATCH_SLICES = 1024
};

struct zone_walker {
    const struct walk *walk;
    uint32_t track;
    struct block_contents contents;
    open_zone_array open;
    uint32_t path;
};

size_t slices_first_reaching(const struct slices *slices, int64_t time_ns)
{
    size_t low = 0, high = slices->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (slices->times[middle + 1] >= time_ns)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

static void give_one_slice(const struct zone_walker *walker, int64_t start_ns, int64_t end_ns, uint8_t flags)
{
    walker->walk->on_slices(
        walker->walk->context,
        &(struct slices){walker->track, 1, (int64_t[]){start_ns, end_ns}, &walker->path, &flags});
}

static uint32_t path_of_open_zones(const struct zone_walker *walker)
{
    uint32_t path = walk_root(walker->walk, walker->track);
    array_each (zone, &walker->open)
        path = paths_child(walker->walk->paths, path, zone->site);
    return path;
}

/* The decoder comes by value so that it stays in registers. */
static void give_slices(struct zone_walker *walker, struct zone_decoder decoder)
{
    struct paths *tree = walker->walk->paths;
    uint32_t path = path_of_open_zones(walker);

    int64_t times[BATCH_SLICES + 1];
    uint32_t paths[BATCH_SLICES];
    uint8_t flags[BATCH_SLICES];
    while (decoder.at < decoder.count) {
        size_t count = MIN(decoder.count - decoder.at, BATCH_SLICES);
        times[0] = decoder.time_ns;
        for (size_t i = 0; i < count; i++) {
            uint8_t begins = (uint8_t)decoder.follows_begin;
            uint32_t operation = zone_decoder_next(&decoder);
            times[i + 1] = decoder.time_ns;
            paths[i] = path;
            if (operation >= FIRST_SITE) {
                flags[i] = begins;
                path = paths_child(tree, path, operation);
            } else {
                flags[i] = (uint8_t)(begins | operation * SLICE_IS_CUT);
                path = tree->all.items[path].parent;
            }
        }
        walker->walk->on_slices(walker->walk->context,
                                &(struct slices){walker->track, count, times, paths, flags});
    }
    walker->path = path;
    if (decoder.follows_begin)
        give_one_slice(walker, decoder.time_ns, decoder.time_ns, SLICE_BEGINS);
}

static void give_innermost_zone(struct zone_walker *walker, int64_t end_ns, bool is_finished)
{
    const struct open_zone *zone = array_last(&walker->open);
    walker->walk->on_zone(walker->walk->context,
                          &(struct whole_zone){walker->track, zone->site, (uint32_t)walker->open.count,
                                               zone->start, end_ns, is_finished, ROOT_PATH});
    walker->open.count--;
}

static void give_zones(struct zone_walker *walker, struct zone_decoder decoder)
{
    while (decoder.at < decoder.count) {
        uint32_t operation = zone_decoder_next(&decoder);
        if (operation >= FIRST_SITE)
            array_push(&walker->open, (struct open_zone){decoder.time_ns, operation});
        else if (walker->open.count)
            give_innermost_zone(walker, decoder.time_ns, operation == ZONE_END);
    }
}

/* In a file that is cut short or growing, zones are still open when their track's last block ends. */
static void give_tail(struct zone_walker *walker, int64_t start_ns, int64_t end_ns)
{
    const struct paths *tree = walker->walk->paths;
    while (walker->walk->on_zone && walker->open.count)
        give_innermost_zone(walker, end_ns, false);
    for (; walker->walk->on_slices && tree->all.items[walker->path].depth; start_ns = end_ns) {
        give_one_slice(walker, start_ns, end_ns, SLICE_IS_CUT);
        walker->path = tree->all.items[walker->path].parent;
    }
}

static void walk_block(struct zone_walker *walker, const struct block *block, int64_t end_ns)
{
    struct capture *capture = walker->walk->capture;
    if (!intervals_touch(walker->walk->windows, block->first_ns, end_ns) ||
        !capture_load(capture, block, &walker->contents))
        return;
    struct zone_decoder decoder;
    struct cursor wide;
    if (!zone_decoder_start(&decoder, &wide, block, &walker->contents, &walker->open)) {
        capture->damaged_blocks++;
        return;
    }
    (walker->walk->on_slices ? give_slices : give_zones)(walker, decoder);
    capture->damaged_blocks += wide.broken;
    const struct capture_track *track = &capture->tracks.items[walker->track];
    if (block == array_last(&track->zone_blocks))
        give_tail(walker, block->last_ns, end_ns);
}

void walk_zones(const struct walk *walk)
{
    struct zone_walker walker = {.walk = walk};
    for (walker.track = 1; walker.track < walk->capture->tracks.count; walker.track++) {
        const struct capture_track *track = &walk->capture->tracks.items[walker.track];
        if (walk_root(walk, walker.track) == SKIPPED_TRACK)
            continue;
        array_each (block, &track->zone_blocks)
            walk_block(&walker, block,
                       block->last_ns + (block == array_last(&track->zone_blocks)
                                             ? capture_open_tail_ns(walk->capture, track)
                                             : 0));
    }
    block_contents_free(&walker.contents);
    array_free(&walker.open);
}

struct zone_sum {
    uint64_t count;
    int64_t total_ns;
};

static void add_span(void *context, const struct whole_zone *span)
{
    struct zone_sum *sum = context;
    sum->count++;
    sum->total_ns += span->depth == 1 ? span->end_ns - span->start_ns : 0;
}

void walk_summarize_zones(struct capture *capture, uint64_t *count, int64_t *total_ns)
{
    struct zone_sum sum = {0};
    interval_array always = {.items = &(struct interval){0, INT64_MAX}, .count = 1};
    walk_spans(&(struct walk){.capture = capture, .windows = &always, .on_zone = add_span, .context = &sum});
    array_each (track, &capture->tracks) {
        array_each (block, &track->zone_blocks) {
            sum.count += block->count;
            sum.total_ns += block->total;
        }
        sum.total_ns += capture_open_tail_ns(capture, track);
    }
    *count = sum.count;
    *total_ns = sum.total_ns;
}
