#include "analysis/frames/frames.h"

#include "analysis/frames/frame_stops.h"
#include "analysis/query/block_zones.h"
#include "analysis/query/name_patterns.h"
#include "base/error.h"

#include <errno.h>
#include <inttypes.h>

/* The sites that a name stands for. */
struct matches {
    bool *of_site;
    size_t site_count, count;
    bool is_pattern, has_other_than_frame;
};

struct search {
    struct frames *frames;
    struct capture *capture;
    const struct matches *matches; /* NULL: any */
    uint64_t depth;                /* 0: any */
    const bool *chosen;
    int64_t since_ns;
};

static bool matches_site(const struct matches *matches, uint32_t site)
{
    return site < matches->site_count && matches->of_site[site];
}

static void take_zone(void *context, const struct whole_zone *zone)
{
    struct search *search = context;
    if ((search->depth && zone->depth != search->depth) || zone->start_ns < search->since_ns ||
        (search->matches && !matches_site(search->matches, zone->site)) ||
        (search->chosen && !search->chosen[zone->track]))
        return;
    search->frames->progress.tracks.items[zone->track].has_any = true;
    if (zone->is_finished)
        array_push(&search->frames->all,
                   (struct frame){zone->start_ns, zone->end_ns - zone->start_ns, .track = zone->track});
}

static void take_zone_blocks(struct search *search, uint64_t end_offset)
{
    struct zone_reader reader = {.capture = search->capture};
    for (reader.track = 1; reader.track < search->capture->tracks.count; reader.track++) {
        const block_array *blocks = &search->capture->tracks.items[reader.track].zone_blocks;
        size_t *next = &search->frames->progress.tracks.items[reader.track].blocks;
        if (search->chosen && !search->chosen[reader.track])
            continue;
        for (; *next < blocks->count && blocks->items[*next].offset < end_offset; ++*next) {
            zone_reader_block(&reader, *next, take_zone, search);
            if (*next + 1 == blocks->count)
                zone_reader_finish(&reader, *next, INT64_MAX, take_zone, search);
        }
    }
    zone_reader_free(&reader);
}

/* INT64_MAX if there are none. */
static int64_t start_of_new_spans(const struct frames *frames, const struct capture *capture)
{
    int64_t start_ns = frames->progress.span_offset ? INT64_MAX : 0;
    array_each (block, &capture->span_blocks)
        if (block->offset >= frames->progress.span_offset)
            start_ns = MIN(start_ns, block->first_ns);
    return start_ns;
}

/* Spans come in any order, so those from the start of the new ones on are all found anew. */
static void forget_spans(struct frames *frames, const struct capture *capture, int64_t since_ns)
{
    size_t kept = frames_first_after(frames, since_ns - 1);
    for (size_t at = kept; at < frames->all.count; at++) {
        struct frame frame = frames->all.items[at];
        if (frame.start_ns < since_ns || capture->tracks.items[frame.track].is.kind < TRACK_SPANS)
            frames->all.items[kept++] = frame;
        else
            frames->unchanged = MIN(frames->unchanged, kept);
    }
    frames->all.count = kept;
}

/* Replaces the threads' own frames, which stand from `first_new` on. */
static void join_in_lockstep(struct frames *frames, size_t first_new)
{
    struct frames_progress *progress = &frames->progress;
    struct frames own = {.all = {frames->all.items + first_new, frames->all.count - first_new, 0}};
    frames_sort_new(&own, 0);
    array_each (frame, &own.all) {
        size_t number = progress->tracks.items[frame->track].frames++;
        if (number == progress->joined.count)
            array_push(&progress->joined, *frame);
        struct frame *joined = &progress->joined.items[number];
        int64_t start_ns = MIN(joined->start_ns, frame->start_ns);
        *joined =
            (struct frame){start_ns, MAX(frame_end_ns(joined), frame_end_ns(frame)) - start_ns, .track = 0};
        frames->unchanged = MIN(frames->unchanged, number);
    }
    size_t count = progress->joined.count;
    array_each (track, &progress->tracks)
        count = track->has_any ? MIN(count, track->frames) : count;
    frames->all.count = frames->unchanged = MIN(frames->unchanged, count);
    for (size_t number = frames->unchanged; number < count; number++)
        array_push(&frames->all, progress->joined.items[number]);
}

/* In lockstep this follows the joining, which counts on every thread's every zone. */
static void leave_out_stopped(struct frames *frames, const struct capture *capture,
                              const struct frame_stops *stops, size_t first)
{
    size_t kept = first;
    for (size_t at = first; at < frames->all.count; at++)
        if (frame_stops_hit(stops, capture, &frames->all.items[at]))
            frames->unchanged = MIN(frames->unchanged, kept);
        else
            frames->all.items[kept++] = frames->all.items[at];
    frames->left_out += frames->all.count - kept;
    frames->all.count = kept;
}

/* A name that some site has, such as "pass[0]", is no pattern. `pattern` may be NULL. */
static struct matches match_sites(const struct capture *capture, const char *name, char *pattern)
{
    struct matches matches = {memory_zeroed(capture->sites.count + 1, sizeof(bool)),
                              .site_count = capture->sites.count};
    uint32_t text = name ? intern_find(&capture->texts, name) : 0;
    for (size_t site = 0; site < matches.site_count; site++)
        matches.count += matches.of_site[site] = text && capture->sites.items[site].name == text;
    matches.is_pattern = pattern && !matches.count;
    for (size_t site = 0; matches.is_pattern && site < matches.site_count; site++) {
        uint32_t its_text = capture->sites.items[site].name;
        if (!its_text || !names_match(&(string_array){&pattern, 1, 0}, capture_text(capture, its_text)))
            continue;
        matches.count += matches.of_site[site] = true;
        matches.has_other_than_frame |= strcmp(capture_text(capture, its_text), "frame") != 0;
    }
    return matches;
}

static int fail_with_names(const struct capture *capture, const char *name)
{
    error_set("%s has no zone named '%s'%s", capture->path, name,
              capture->sites.count ? "; it has" : ", nor any other");
    struct map listed = {0};
    array_each (site, &capture->sites) {
        if (site->name && !map_get(&listed, site->name)) {
            error_list(listed.count, capture_text(capture, site->name));
            map_put(&listed, site->name, 1);
        }
    }
    map_free(&listed);
    return -ENOENT;
}

static char *describe(const char *name, const struct query *query, bool lockstep)
{
    char *depth =
        query->frame_depth ? string_format(" at depth %" PRIu64, query->frame_depth) : string_copy("");
    char *description = string_format("zones%s%s%s%s", name ? " named " : "", name ? name : "", depth,
                                      lockstep ? ", in lockstep" : "");
    free(depth);
    return description;
}

/* A thinned capture has the times of all zones named "frame", but few of the zones. */
static void take_stored_zones(struct frames *frames, const struct capture *capture, const struct query *query,
                              const bool *chosen)
{
    if (frames->progress.zone_offset)
        frames_free(frames);
    frames_take_calls(frames, capture, &capture->frame_zones, chosen);
    free(frames->origin);
    frames->origin = describe("frame", query, false);
}

static const char *zone_name(const struct query *query)
{
    return query->frame_zone || query->frame_depth || query->frames_any_zone ? query->frame_zone : "frame";
}

static int take_matches(struct frames *frames, struct capture *capture, const struct query *query,
                        const bool *chosen, uint64_t byte_limit, const struct matches *matches)
{
    bool lockstep = query->lockstep || (!query->no_lockstep && capture_property(capture, PROPERTY_LOCKSTEP));
    const char *name = zone_name(query);
    bool means_frame = (name && !strcmp(name, "frame")) ||
                       (matches->is_pattern && matches->count && !matches->has_other_than_frame);
    if (capture->frame_zones.count && means_frame && !query->frame_depth && !lockstep) {
        take_stored_zones(frames, capture, query, chosen);
        return 0;
    }
    struct search search = {frames, capture, name ? matches : NULL, query->frame_depth, chosen, 0};
    size_t sites = matches->count;
    if (name && !sites)
        return query->frame_zone || query->lockstep ? fail_with_names(capture, name) : 0;

    /* A site may get its name after its first zones, and a stop may be told after the zone that holds it. */
    struct frames_progress *progress = &frames->progress;
    struct frame_stops stops = frame_stops_of(capture);
    if (sites != progress->sites || matches->is_pattern != progress->is_pattern ||
        stops.count != progress->stops || (lockstep && start_of_new_spans(frames, capture) < INT64_MAX))
        frames_free(frames);
    progress->sites = sites;
    progress->is_pattern = matches->is_pattern;
    progress->stops = stops.count;
    array_extend(&progress->tracks, capture->tracks.count);
    array_reserve(&frames->all, 1);
    int64_t spans_ns = start_of_new_spans(frames, capture);
    /* The depth of a span depends on all that overlapped before it. */
    spans_ns = query->frame_depth && spans_ns < INT64_MAX ? 0 : spans_ns;
    forget_spans(frames, capture, spans_ns);

    size_t first_new = frames->all.count;
    progress->zone_offset = MIN(progress->zone_offset + byte_limit, capture->next_offset);
    progress->span_offset = capture->next_offset;
    frames->has_backlog = progress->zone_offset < capture->next_offset;
    take_zone_blocks(&search, progress->zone_offset + 1);
    search.since_ns = spans_ns;
    interval_array windows = {.items = &(struct interval){spans_ns, INT64_MAX},
                              .count = spans_ns < INT64_MAX};
    walk_spans(
        &(struct walk){.capture = capture, .windows = &windows, .on_zone = take_zone, .context = &search});
    if (lockstep && stops.count) /* the frames no longer stand at the positions of the joined ones */
        frames->unchanged = frames->left_out = 0;
    if (lockstep)
        join_in_lockstep(frames, first_new);
    if (stops.count)
        leave_out_stopped(frames, capture, &stops, lockstep ? 0 : first_new);
    if (!lockstep)
        frames_sort_new(frames, first_new);
    frame_stops_free(&stops);
    free(frames->origin);
    frames->origin = describe(name, query, lockstep);
    return 0;
}

int frames_from_zones(struct frames *frames, struct capture *capture, const struct query *query,
                      const bool *chosen, uint64_t byte_limit)
{
    struct matches matches = match_sites(capture, zone_name(query), query->frame_zone);
    int rc = take_matches(frames, capture, query, chosen, byte_limit, &matches);
    free(matches.of_site);
    return rc;
}
