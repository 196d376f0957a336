/* Spans are stored as they were supplied, and nested here: a span's parent is the latest one that contains it
 * and has no other child at the time. Anything else stands alone, so no self time is ever negative. */
#include "analysis/query/walk.h"

#include "capture/read/event_order.h"

/* More spans than this open at once on one track are not a hierarchy, and searching them would be slow. */
enum {
    MAX_OPEN_SPANS = 1024
};

struct open_span {
    struct whole_zone zone;
    int64_t given_until_ns;
    uint8_t next_flags;
};

typedef ARRAY(struct open_span) open_span_array;

struct span_walker {
    const struct walk *walk;
    open_span_array *open; /* by track */
};

static void give_self_time(const struct walk *walk, struct open_span *span, int64_t until_ns, uint8_t flags)
{
    flags |= span->next_flags;
    if (walk->on_slices)
        walk->on_slices(walk->context,
                        &(struct slices){span->zone.track, 1, (int64_t[]){span->given_until_ns, until_ns},
                                         &span->zone.path, &flags});
    span->next_flags = 0;
}

static void finish_span(const struct walk *walk, struct open_span *span)
{
    give_self_time(walk, span, span->zone.end_ns, span->zone.is_finished ? 0 : SLICE_IS_CUT);
    if (walk->on_zone)
        walk->on_zone(walk->context, &span->zone);
}

static void finish_spans_before(const struct walk *walk, open_span_array *open, int64_t time_ns)
{
    size_t kept = 0;
    array_each (span, open) {
        if (span->zone.end_ns <= time_ns)
            finish_span(walk, span);
        else
            open->items[kept++] = *span;
    }
    open->count = kept;
}

static struct open_span *find_parent(open_span_array *open, const struct whole_zone *zone)
{
    for (size_t i = open->count; i--;)
        if (open->items[i].zone.end_ns >= zone->end_ns && open->items[i].given_until_ns <= zone->start_ns)
            return &open->items[i];
    return NULL;
}

static void take_span(void *context, const struct event *event)
{
    struct span_walker *walker = context;
    const struct walk *walk = walker->walk;
    uint32_t parent_path = walk_root(walk, event->track);
    if (parent_path == SKIPPED_TRACK || (event->kind != EVENT_SPAN && event->kind != EVENT_UNFINISHED_SPAN))
        return;
    struct open_span span = {
        .zone = {event->track, event->subject, 1, event->time_ns, event->time_ns + event->duration_ns,
                 event->kind == EVENT_SPAN, ROOT_PATH},
        .given_until_ns = event->time_ns,
        .next_flags = SLICE_BEGINS,
    };
    open_span_array *open = &walker->open[event->track];
    finish_spans_before(walk, open, span.zone.start_ns);
    struct open_span *parent = find_parent(open, &span.zone);
    if (parent) {
        give_self_time(walk, parent, span.zone.start_ns, 0);
        parent->given_until_ns = span.zone.end_ns;
        parent_path = parent->zone.path;
        span.zone.depth = parent->zone.depth + 1;
    }
    span.zone.path = walk->on_slices ? paths_child(walk->paths, parent_path, span.zone.site) : ROOT_PATH;
    if (walk->capture->tracks.items[event->track].is.kind == TRACK_SPANS && open->count < MAX_OPEN_SPANS)
        array_push(open, span);
    else
        finish_span(walk, &span);
}

void walk_spans(const struct walk *walk)
{
    if (!walk->windows->count)
        return;
    size_t track_count = walk->capture->tracks.count;
    struct span_walker walker = {walk, memory_zeroed(track_count, sizeof *walker.open)};
    capture_visit_spans(walk->capture, walk->windows->items[0].start_ns, array_last(walk->windows)->end_ns,
                        take_span, &walker);
    for (size_t track = 0; track < track_count; track++) {
        finish_spans_before(walk, &walker.open[track], INT64_MAX);
        array_free(&walker.open[track]);
    }
    free(walker.open);
}
