#include "analysis/query/ordered_walk.h"

#include "capture/codec/zone_decoder.h"

/* A block of zones is queued as events of these kinds, which no file has. Their value is a path. */
enum {
    STEP_INTO_BLOCK = EVENT_KINDS + 1,
    STEP_BEGIN,
    STEP_BEGIN_UNFINISHED,
    STEP_BEGIN_CROSSING, /* its end lies in a later block; subject: the position of its own */
    STEP_END,
    STEP_END_UNFINISHED,
};

enum {
    MAX_OPEN_SPANS = 1024 /* as in walk_spans.c */
};

struct ending {
    int64_t time_ns;
    bool is_known, is_unfinished;
};

struct nesting_span {
    int64_t end_ns, busy_until_ns;
    uint32_t path;
};

struct walked_track {
    uint32_t path;
    u32_array told_open; /* the paths of MOMENT_OPEN_ZONEs that have not ended */
    ARRAY(struct nesting_span) spans;
    ARRAY(struct ending) endings; /* by depth, of the zones that are open after the block before `ahead` */
    size_t ahead;
};

static bool open_block(struct ordered_walk *walk, const struct block *block, struct zone_decoder *decoder,
                       struct cursor *wide, open_zone_array *open)
{
    struct capture *capture = walk->selection->capture;
    if (!capture_load(capture, block, &walk->queue.contents))
        return false;
    bool is_sound = zone_decoder_start(decoder, wide, block, &walk->queue.contents, open);
    capture->damaged_blocks += !is_sound;
    return is_sound;
}

static uint32_t position_of(const block_array *blocks, const struct block *block)
{
    size_t low = 0, high = blocks->count;
    while (low + 1 < high) {
        size_t middle = low + (high - low) / 2;
        const struct block *other = &blocks->items[middle];
        int64_t order = other->first_ns + other->last_ns - block->first_ns - block->last_ns;
        *((order ? order < 0 : other->offset <= block->offset) ? &low : &high) = middle;
    }
    return (uint32_t)low;
}

static void queue_zones(struct ordered_walk *walk, const struct block *block)
{
    struct capture *capture = walk->selection->capture;
    struct zone_decoder decoder;
    struct cursor wide;
    open_zone_array open = {0};
    event_array steps = {0};
    u32_array begins = {0}; /* positions in `steps` */
    if (open_block(walk, block, &decoder, &wide, &open)) {
        uint32_t path = ROOT_PATH,
                 position = position_of(&capture->tracks.items[block->track].zone_blocks, block);
        array_each (zone, &open)
            path = paths_child(walk->paths, path, zone->site);
        array_push(&steps,
                   (struct event){(int)STEP_INTO_BLOCK, block->track, block->first_ns, .value = path});
        while (decoder.at < decoder.count) {
            uint32_t operation = zone_decoder_next(&decoder);
            struct event step = {(int)STEP_BEGIN_CROSSING, block->track, decoder.time_ns, .subject = position,
                                 .value = path};
            if (operation >= FIRST_SITE) {
                step.value = path = paths_child(walk->paths, path, operation);
                array_push(&begins, (uint32_t)steps.count);
            } else {
                step.kind = (int)(STEP_END + operation);
                path = walk->paths->all.items[path].parent;
                struct event *begin = begins.count ? &steps.items[begins.items[--begins.count]] : NULL;
                if (begin) {
                    begin->kind = (int)(STEP_BEGIN + operation);
                    begin->duration_ns = step.time_ns - begin->time_ns;
                } else if (open.count) {
                    step.duration_ns = step.time_ns - open.items[--open.count].start;
                }
            }
            array_push(&steps, step);
        }
        capture->damaged_blocks += wide.broken;
    }
    array_each (step, &steps)
        event_queue_push(&walk->queue, step, INT64_MAX);
    array_free(&open);
    array_free(&steps);
    array_free(&begins);
}

/* Reads ahead until the zone that a block leaves open at this depth ends, and notes when those inside it did.
 */
static void find_endings(struct ordered_walk *walk, uint32_t track, size_t position, size_t depth)
{
    struct capture *capture = walk->selection->capture;
    const block_array *blocks = &capture->tracks.items[track].zone_blocks;
    struct walked_track *state = &walk->tracks.items[track];
    uint64_t damaged_blocks = capture->damaged_blocks; /* they are counted when their turn comes */
    size_t left = MAX(MIN(blocks->items[position].open_zones, DEPTH_LIMIT), depth);
    state->ahead = position + 1;
    state->endings.count = 0;
    array_extend(&state->endings, left + 1);
    open_zone_array open = {0};
    int64_t latest_ns = blocks->items[position].last_ns;
    for (size_t next = position + 1; next < blocks->count && left >= depth; next++) {
        struct zone_decoder decoder;
        struct cursor wide;
        if (!open_block(walk, &blocks->items[next], &decoder, &wide, &open))
            continue;
        /* Ends may have lain in a damaged block. */
        while (left && (left > open.count || open.items[left - 1].start > blocks->items[position].last_ns))
            state->endings.items[left--] = (struct ending){latest_ns, true, true};
        for (size_t now = open.count; decoder.at < decoder.count && left >= depth;) {
            uint32_t operation = zone_decoder_next(&decoder);
            if (operation >= FIRST_SITE)
                now++;
            else if (now-- == left)
                state->endings.items[left--] = (struct ending){decoder.time_ns, true, operation == ZONE_CUT};
        }
        latest_ns = blocks->items[next].last_ns;
    }
    for (latest_ns += capture_open_tail_ns(capture, &capture->tracks.items[track]); left >= depth; left--)
        state->endings.items[left] = (struct ending){latest_ns, !walk->is_growing, true};
    capture->damaged_blocks = damaged_blocks;
    array_free(&open);
}

static void complete_crossing(struct ordered_walk *walk, struct ordered_moment *moment, size_t position)
{
    struct walked_track *state = &walk->tracks.items[moment->track];
    size_t depth = walk->paths->all.items[moment->path].depth;
    if (state->ahead != position + 1 || depth >= state->endings.count ||
        !state->endings.items[depth].is_known)
        find_endings(walk, moment->track, position, depth);
    struct ending ending = state->endings.items[depth];
    moment->duration_ns = ending.time_ns - moment->time_ns;
    moment->is_unfinished = ending.is_unfinished;
    if (!ending.is_known) {
        moment->kind = MOMENT_OPEN_ZONE;
        array_push(&state->told_open, moment->path);
    }
}

/* By the rule of walk_spans.c. */
static uint32_t nest_span(struct ordered_walk *walk, const struct event *span)
{
    struct walked_track *state = &walk->tracks.items[span->track];
    int64_t end_ns = span->time_ns + span->duration_ns;
    struct nesting_span *parent = NULL;
    size_t kept = 0;
    array_each (open, &state->spans) {
        if (open->end_ns <= span->time_ns)
            continue;
        state->spans.items[kept++] = *open;
        if (open->end_ns >= end_ns && open->busy_until_ns <= span->time_ns)
            parent = &state->spans.items[kept - 1];
    }
    state->spans.count = kept;
    uint32_t path = paths_child(walk->paths, parent ? parent->path : ROOT_PATH, span->subject);
    if (parent)
        parent->busy_until_ns = end_ns;
    if (walk->selection->capture->tracks.items[span->track].is.kind == TRACK_SPANS && kept < MAX_OPEN_SPANS)
        array_push(&state->spans, (struct nesting_span){end_ns, span->time_ns, path});
    return path;
}

static void take_event(void *context, const struct event *event)
{
    struct ordered_walk *walk = context;
    struct walked_track *state = &walk->tracks.items[event->track];
    int kind = (int)event->kind;
    if (walk->is_stopped || !selection_has_track(walk->selection, event->track))
        return;
    struct ordered_moment moment = {MOMENT_ZONE,
                                    event->time_ns,
                                    event->duration_ns,
                                    event->track,
                                    (uint32_t)event->value,
                                    .is_unfinished = kind == STEP_BEGIN_UNFINISHED ||
                                                     kind == STEP_END_UNFINISHED ||
                                                     kind == EVENT_UNFINISHED_SPAN};
    bool is_due = event->time_ns >= walk->resumed_ns &&
                  intervals_touch(&walk->selection->windows, event->time_ns, event->time_ns);
    if (kind >= STEP_END) {
        state->path = walk->paths->all.items[moment.path].parent;
        is_due = state->told_open.count && event->time_ns >= walk->resumed_ns &&
                 *array_last(&state->told_open) == moment.path;
        state->told_open.count -= is_due;
        moment.kind = MOMENT_END;
    } else if (kind >= STEP_INTO_BLOCK) {
        state->path = moment.path;
        is_due &= kind != STEP_INTO_BLOCK && walk->wants_zones;
        if (is_due && kind == STEP_BEGIN_CROSSING)
            complete_crossing(walk, &moment, event->subject);
    } else if (kind == EVENT_SPAN || kind == EVENT_UNFINISHED_SPAN) {
        moment.path = nest_span(walk, event);
        is_due &= walk->wants_zones && !(event->value & SPAN_UNLISTED);
    } else {
        moment = (struct ordered_moment){MOMENT_NOTE,  event->time_ns, event->duration_ns,
                                         event->track, state->path,    .note = event};
        is_due &= kind >= EVENT_INTEGER && kind <= EVENT_ZONE_TEXT;
    }
    moment.is_filled_in = is_due && moment.kind != MOMENT_END && kind != EVENT_SPAN &&
                          kind != EVENT_UNFINISHED_SPAN &&
                          intervals_touch(&walk->passed_over, event->time_ns, event->time_ns);
    walk->is_stopped = is_due && !walk->on_moment(walk->context, &moment);
}

static void add_new_blocks(struct ordered_walk *walk, const block_array *blocks)
{
    array_each (block, blocks)
        if (block->offset >= walk->known_bytes && block->last_ns >= walk->resumed_ns)
            array_push(&walk->waiting, *block);
}

/* The windows are only known up to the horizon. */
static bool is_needed(const struct ordered_walk *walk, const struct block *block, int64_t horizon_ns)
{
    const struct selection *selection = walk->selection;
    int64_t last_ns = block->last_ns;
    if (block->type == BLOCK_ZONES) {
        const struct capture_track *track = &selection->capture->tracks.items[block->track];
        if (!selection_has_track(selection, block->track))
            return false;
        if (block->open_zones && (block->offset == array_last(&track->zone_blocks)->offset))
            last_ns =
                walk->is_growing ? INT64_MAX : last_ns + capture_open_tail_ns(selection->capture, track);
    }
    return last_ns >= horizon_ns ||
           walk->tracks.items[block->type == BLOCK_ZONES ? block->track : 0].told_open.count ||
           intervals_touch(&selection->windows, block->first_ns, last_ns);
}

/* A compacted file has other blocks, so what was not given yet is read anew. */
static void resume_in_new_edition(struct ordered_walk *walk)
{
    event_queue_free(&walk->queue);
    walk->queue = (struct event_queue){0};
    walk->waiting.count = walk->known_bytes = 0;
    walk->resumed_ns = walk->given_ns;
    walk->edition = walk->selection->capture->edition;
    array_each (track, &walk->tracks)
        track->ahead = track->spans.count = 0;
}

void ordered_walk_advance(struct ordered_walk *walk, int64_t horizon_ns)
{
    struct capture *capture = walk->selection->capture;
    struct event_queue *queue = &walk->queue;
    if (walk->edition != capture->edition)
        resume_in_new_edition(walk);
    queue->visit = take_event;
    queue->context = walk;
    walk->is_growing = horizon_ns != INT64_MAX;
    array_extend(&walk->tracks, capture->tracks.count);
    array_each (track, &capture->tracks)
        add_new_blocks(walk, &track->zone_blocks);
    if (walk->wants_zones)
        add_new_blocks(walk, &capture->span_blocks);
    if (walk->wants_notes)
        add_new_blocks(walk, &capture->note_blocks);
    if (!walk->is_growing)
        event_queue_load_open_spans(queue, capture);
    walk->known_bytes = capture->next_offset;

    blocks_sort_by_time(&walk->waiting);
    size_t kept = 0;
    array_each (block, &walk->waiting) {
        event_queue_visit_before(queue, MIN(block->first_ns, horizon_ns));
        if (block->first_ns >= horizon_ns)
            walk->waiting.items[kept++] = *block;
        else if (walk->is_stopped || !is_needed(walk, block, horizon_ns))
            continue;
        else if (block->type == BLOCK_ZONES)
            queue_zones(walk, block);
        else
            event_queue_load(queue, capture, block);
    }
    walk->waiting.count = kept;
    event_queue_visit_before(queue, horizon_ns);
    if (horizon_ns > walk->given_ns) {
        intervals_subtract(&(interval_array){&(struct interval){walk->given_ns, horizon_ns}, 1, 0},
                           &walk->selection->kept, &walk->passed_over);
        intervals_merge(&walk->passed_over);
        walk->given_ns = horizon_ns;
    }
}

void ordered_walk_free(struct ordered_walk *walk)
{
    array_each (track, &walk->tracks) {
        array_free(&track->told_open);
        array_free(&track->spans);
        array_free(&track->endings);
    }
    array_free(&walk->tracks);
    array_free(&walk->passed_over);
    array_free(&walk->waiting);
    event_queue_free(&walk->queue);
}
