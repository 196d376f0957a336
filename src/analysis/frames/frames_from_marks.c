#include "analysis/frames/frames.h"

#include "analysis/frames/frame_stops.h"
#include "analysis/frames/moving_loops.h"
#include "analysis/query/gaps.h"
#include "analysis/query/tracks.h"
#include "base/error.h"

#include <errno.h>

enum {
    ALWAYS_JUDGED_MARKS = 4096
};

/* A named loop is often a side one, such as audio, so it comes after present calls. */
static int rank(const struct loop *loop)
{
    static const int of_source[] = {
        [MARK_PROBE] = 2, [MARK_PRESENT] = 1, [MARK_FUNCTION] = 3, [MARK_CALL] = 3,
        [MARK_ZONE] = -1, [MARK_TURN] = -2,   [MARK_REQUEST] = -2};
    return loop->name && loop->source == MARK_PROBE ? 0 : of_source[loop->source];
}

int loops_best_first(const void *a, const void *b)
{
    const struct loop *first = a, *second = b;
    if (rank(first) != rank(second))
        return COMPARE(rank(second), rank(first));
    if (first->mark_count != second->mark_count)
        return COMPARE(second->mark_count, first->mark_count);
    return first->track != second->track ? COMPARE(first->track, second->track)
                                         : COMPARE(first->name, second->name);
}

/* Counts the marks from `first` on, and lists the loops so far. */
static void count_marks(struct frames_progress *progress, const struct capture *capture, size_t first,
                        loop_array *loops)
{
    for (size_t at = first; at < capture->marks.count; at++) {
        const struct mark *mark = &capture->marks.items[at];
        uint64_t key = map_key(mark->track, (uint32_t)mark->name << 4 | mark->source);
        uint32_t number = map_get(&progress->loop_numbers, key);
        if (!number || number > progress->loops.count) {
            array_push(&progress->loops,
                       (struct loop){.source = mark->source, .name = mark->name, .track = mark->track});
            map_put(&progress->loop_numbers, key, number = (uint32_t)progress->loops.count);
        }
        progress->loops.items[number - 1].mark_count++;
    }
    array_each (loop, &progress->loops)
        array_push(loops, *loop);
    array_sort(loops, loops_best_first);
}

void frames_list_loops(const struct capture *capture, loop_array *loops)
{
    struct frames counted = {0};
    count_marks(&counted.progress, capture, 0, loops);
    frames_free(&counted);
}

static char *describe(const struct capture *capture, const struct loop *loop, const char *thread)
{
    if (loop->source == MARK_FUNCTION || loop->source == MARK_CALL)
        return string_format("%scalls of %s on %s", loop->source == MARK_CALL ? "whole " : "",
                             capture_text(capture, loop->name), thread);
    if (loop->name)
        return string_format("marks named %s on %s", capture_text(capture, loop->name), thread);
    return string_format("%s on %s", loop->source == MARK_PRESENT ? "present calls" : "JUDDER_FRAME()",
                         thread);
}

static int fail_with_loops(const struct capture *capture, const loop_array *loops)
{
    error_set("%s has no such marks%s", capture->path, loops->count ? "; it has" : ", nor any others");
    array_each (loop, loops) {
        char *description = describe(capture, loop, track_name(capture, loop->track));
        error_list((size_t)(loop - loops->items), description);
        free(description);
    }
    return -ENOENT;
}

static bool is_wanted(const struct capture *capture, const struct query *query, const bool *chosen,
                      const struct loop *loop)
{
    return (!chosen || chosen[loop->track]) &&
           (!query->has_frame_source || (int)loop->source == query->frame_source) &&
           (!query->frame_name || !strcmp(query->frame_name, capture_text(capture, loop->name)));
}

static int by_time(const void *a, const void *b)
{
    return COMPARE(((const struct frame *)a)->start_ns, ((const struct frame *)b)->start_ns);
}

static bool is_of_loop(const struct mark *mark, const struct loop *loop, const bool *marking)
{
    return mark->source == loop->source && mark->name == loop->name && marking[mark->track];
}

/* Whether the frames so far stand, so that the new marks only add to them. */
static bool can_go_on(const struct frames *frames, const struct capture *capture, const struct loop *loop,
                      const bool *marking, size_t threads)
{
    const struct frames_progress *progress = &frames->progress;
    bool can = threads == progress->threads && loop->source == progress->loop.source &&
               loop->name == progress->loop.name && (threads > 1 || loop->track == progress->loop.track);
    for (size_t at = progress->gaps; can && at < capture->gaps.count; at++) {
        enum event_kind kind = capture->gaps.items[at].kind;
        can = kind != EVENT_PAUSE && kind != EVENT_RESUME && kind != EVENT_STOP &&
              kind != EVENT_DROPPED_MARKS && kind != EVENT_GARBLED && kind != EVENT_DAMAGE;
    }
    for (size_t at = progress->marks; can && at < capture->marks.count; at++)
        can = !is_of_loop(&capture->marks.items[at], loop, marking) ||
              capture->marks.items[at].time_ns >= frames->opening.start_ns;
    return can;
}

static void cut_at_marks(struct frames *frames, const struct capture *capture, const struct loop *loop,
                         const bool *marking)
{
    struct frames_progress *progress = &frames->progress;
    frame_array *all = &frames->all;
    size_t first = all->count, kept = first;
    bool is_in_order = true;
    if (progress->has_opening)
        array_push(all, frames->opening);
    for (size_t at = progress->marks; at < capture->marks.count; at++) {
        const struct mark *mark = &capture->marks.items[at];
        if (!is_of_loop(mark, loop, marking))
            continue;
        is_in_order &= all->count == first || array_last(all)->start_ns <= mark->time_ns;
        array_push(all, (struct frame){.start_ns = mark->time_ns,
                                       .track = mark->track,
                                       .is_averaged = mark->is_averaged});
    }
    if (!is_in_order)
        qsort(all->items + first, all->count - first, sizeof *all->items, by_time);
    progress->has_opening = all->count > first;
    if (progress->has_opening)
        frames->opening = *array_last(all);

    /* Across a pause, a stop or a lost mark, two marks would bound a false spike. */
    interval_array breaks = {0}, stops = {0};
    gaps_add_paused(capture, marking, &breaks);
    gaps_add_stopped(capture, marking, &stops);
    gaps_add_unmarked(capture, marking, &breaks);
    intervals_merge(&breaks);
    intervals_merge(&stops);
    for (size_t i = first + 1; i < all->count; i++) {
        struct frame opening = all->items[i - 1], closing = all->items[i];
        /* A function does its work after its mark, and the other marks come after the work. */
        uint32_t track = progress->moves && loop->source == MARK_FUNCTION ? opening.track : closing.track;
        if (intervals_overlap(&breaks, opening.start_ns, closing.start_ns) ||
            stops_spoil_frame(&stops, opening.start_ns, closing.start_ns))
            frames->left_out++;
        else
            all->items[kept++] = (struct frame){opening.start_ns, closing.start_ns - opening.start_ns, track,
                                                closing.is_averaged};
    }
    all->count = kept;
    array_free(&breaks);
    array_free(&stops);
}

void frames_take_calls(struct frames *frames, const struct capture *capture, const event_array *calls,
                       const bool *marking)
{
    interval_array pauses = {0};
    size_t first_new = frames->all.count;
    gaps_add_paused(capture, marking, &pauses);
    intervals_merge(&pauses);
    struct frame_stops stops = frame_stops_of(capture);
    for (; frames->progress.calls < calls->count; frames->progress.calls++) {
        const struct event *call = &calls->items[frames->progress.calls];
        if (marking && !marking[call->track])
            continue;
        if (intervals_overlap(&pauses, call->time_ns, call->time_ns + call->duration_ns) ||
            frame_stops_hit(&stops, capture,
                            &(struct frame){call->time_ns, call->duration_ns, .track = call->track}))
            frames->left_out++;
        else
            array_push(&frames->all, (struct frame){call->time_ns, call->duration_ns, call->track,
                                                    call->kind == EVENT_MARK_RUN});
    }
    frames_sort_new(frames, first_new);
    array_free(&pauses);
    frame_stops_free(&stops);
}

static void take_loop(struct frames *frames, const struct capture *capture, const struct loop *loop,
                      const bool *marking, size_t threads)
{
    struct frames_progress *progress = &frames->progress;
    if (!can_go_on(frames, capture, loop, marking, threads)) {
        frames->all.count = frames->unchanged = frames->left_out = progress->marks = progress->calls = 0;
        progress->has_opening = frames->has_backlog = false;
        frames->opening = (struct frame){0};
    }
    if (loop->source == MARK_CALL)
        frames_take_calls(frames, capture, &capture->calls, marking);
    else
        cut_at_marks(frames, capture, loop, marking);
    progress->loop = *loop;
    progress->threads = threads;
    progress->marks = capture->marks.count;
    /* Damage may yet reach further. */
    progress->gaps = capture->open_damage ? capture->open_damage - 1 : capture->gaps.count;
    frames->function = loop->source >= MARK_FUNCTION ? capture_text(capture, loop->name) : NULL;
    free(frames->origin);
    frames->origin = describe(capture, loop,
                              progress->moves ? "one thread after another"
                              : threads > 1   ? "all threads"
                                              : track_name(capture, loop->track));
}

static bool is_sibling(const struct capture *capture, const bool *chosen, const struct loop *loop,
                       const struct loop *other)
{
    return other->source == loop->source && other->name == loop->name && (!chosen || chosen[other->track]) &&
           capture->tracks.items[other->track].is.process == capture->tracks.items[loop->track].is.process;
}

/* A growing capture is judged again once it has an eighth more marks. */
static bool judge_moves(struct frames_progress *progress, struct capture *capture, const bool *chosen,
                        const loop_array *loops, const struct loop *loop)
{
    bool *marking = memory_zeroed(capture->tracks.count, sizeof *marking);
    size_t threads = 0, count = 0;
    array_each (other, loops) {
        if (is_sibling(capture, chosen, loop, other)) {
            marking[other->track] = true;
            threads++;
            count += other->mark_count;
        }
    }
    bool moves = progress->moves && threads > 1;
    bool is_new = (threads != progress->judged_threads && !moves) || count < progress->judged_marks ||
                  count > progress->judged_marks + progress->judged_marks / 8;
    if (threads > 1 && (is_new || (count != progress->judged_marks &&
                                   (count < ALWAYS_JUDGED_MARKS || capture->has_ended)))) {
        mark_array marks = {0};
        array_each (mark, &capture->marks)
            if (is_of_loop(mark, loop, marking))
                array_push(&marks, *mark);
        moves = marks_are_one_loop(capture, &marks);
        array_free(&marks);
        progress->judged_marks = count;
        progress->judged_threads = threads;
    }
    free(marking);
    return moves;
}

int frames_from_marks(struct frames *frames, struct capture *capture, const struct query *query,
                      const bool *chosen)
{
    loop_array loops = {0};
    count_marks(&frames->progress, capture, frames->progress.marks, &loops);
    size_t best = 0;
    while (best < loops.count && !is_wanted(capture, query, chosen, &loops.items[best]))
        best++;
    int rc = best < loops.count ? 0 : fail_with_loops(capture, &loops);
    if (best < loops.count) {
        const struct loop *loop = &loops.items[best];
        /* Any thread of a pool may serve a request. */
        bool joins_threads = chosen ? !strcmp(query->frame_thread, "all") : loop->source == MARK_CALL;
        bool moves = frames->progress.moves = !joins_threads && loop->source <= MARK_FUNCTION &&
                                              judge_moves(&frames->progress, capture, chosen, &loops, loop);
        bool *marking = memory_zeroed(capture->tracks.count, sizeof *marking);
        size_t threads = 0;
        array_each (other, &loops) {
            bool marks = other == loop || (moves && is_sibling(capture, chosen, loop, other)) ||
                         (joins_threads && other->source == loop->source && other->name == loop->name);
            marking[other->track] |= marks;
            threads += marks;
        }
        take_loop(frames, capture, loop, marking, threads);
        free(marking);
    }
    array_free(&loops);
    return rc;
}
