#include "analysis/frames.h"

#include "analysis/walk.h"
#include "base/error.h"

#include <errno.h>
#include <inttypes.h>

struct search {
    struct frames *frames;
    const struct capture *capture;
    uint32_t name;  /* 0: any */
    uint64_t depth; /* 0: any */
    bool *has_any;  /* by track; unfinished zones count here, and only here */
};

static void take_zone(void *context, const struct whole_zone *zone)
{
    struct search *search = context;
    if ((search->depth && zone->depth != search->depth) ||
        (search->name && capture_site(search->capture, zone->site).name != search->name))
        return;
    search->has_any[zone->track] = true;
    if (zone->is_finished)
        array_push(&search->frames->all,
                   (struct frame){zone->start_ns, zone->end_ns - zone->start_ns, zone->track});
}

/* Of two that end together on one thread, the inner one ended first. */
static int by_end(const void *a, const void *b)
{
    const struct frame *first = a, *second = b;
    if (frame_end_ns(first) != frame_end_ns(second))
        return COMPARE(frame_end_ns(first), frame_end_ns(second));
    return first->track != second->track ? COMPARE(first->track, second->track)
                                         : COMPARE(first->duration_ns, second->duration_ns);
}

static void join_in_lockstep(struct frames *frames, const bool *has_any, size_t track_count)
{
    size_t *seen = memory_zeroed(track_count, sizeof *seen);
    size_t joined_count = 0;
    /* In place: a track's i-th frame never stands before position i. */
    for (size_t at = 0; at < frames->all.count; at++) {
        struct frame frame = frames->all.items[at];
        size_t number = seen[frame.track]++;
        int64_t start_ns =
            number < joined_count ? MIN(frames->all.items[number].start_ns, frame.start_ns) : frame.start_ns;
        frames->all.items[number] = (struct frame){start_ns, frame_end_ns(&frame) - start_ns, 0};
        joined_count = MAX(joined_count, number + 1);
    }
    for (size_t track = 0; track < track_count; track++)
        if (has_any[track])
            joined_count = MIN(joined_count, seen[track]);
    frames->all.count = joined_count;
    free(seen);
}

static uint32_t find_zone_name(const struct capture *capture, const char *name)
{
    uint32_t text = intern_find(&capture->texts, name);
    array_each (site, &capture->sites)
        if (site->name == text)
            return text;
    return 0;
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

static char *describe(const char *name, const struct query *query)
{
    char *depth =
        query->frame_depth ? string_format(" at depth %" PRIu64, query->frame_depth) : string_copy("");
    char *description = string_format("zones%s%s%s%s", name ? " named " : "", name ? name : "", depth,
                                      query->lockstep ? ", in lockstep" : "");
    free(depth);
    return description;
}

int frames_from_zones(struct frames *frames, struct capture *capture, const struct query *query,
                      const bool *chosen)
{
    const char *name = query->frame_zone || query->frame_depth ? query->frame_zone : "frame";
    struct search search = {frames, capture, name ? find_zone_name(capture, name) : 0, query->frame_depth,
                            NULL};
    if (name && !search.name)
        return query->frame_zone || query->lockstep ? fail_with_names(capture, name) : 0;

    size_t track_count = capture->tracks.count;
    search.has_any = memory_zeroed(track_count, sizeof *search.has_any);
    uint32_t *roots = memory_zeroed(track_count, sizeof *roots);
    for (size_t track = 0; chosen && track < track_count; track++)
        roots[track] = chosen[track] ? ROOT_PATH : SKIPPED_TRACK;
    interval_array always = {.items = &(struct interval){0, INT64_MAX}, .count = 1};
    struct walk walk = {
        .capture = capture, .roots = roots, .windows = &always, .on_zone = take_zone, .context = &search};
    walk_zones(&walk);
    walk_spans(&walk);
    array_sort(&frames->all, by_end);
    if (query->lockstep)
        join_in_lockstep(frames, search.has_any, track_count);
    frames->origin = describe(name, query);
    free(roots);
    free(search.has_any);
    return 0;
}
