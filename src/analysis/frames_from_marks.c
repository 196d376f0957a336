#include "analysis/frames.h"

#include "analysis/gaps.h"
#include "analysis/tracks.h"
#include "base/error.h"

#include <errno.h>

/* A named loop is often a side one, such as audio, so it comes after present calls. */
static int rank(const struct loop *loop)
{
    static const int of_source[MARK_SOURCES] = {
        [MARK_PROBE] = 2, [MARK_PRESENT] = 1, [MARK_FUNCTION] = 3, [MARK_CALL] = 3};
    return loop->name && loop->source == MARK_PROBE ? 0 : of_source[loop->source];
}

static int best_first(const void *a, const void *b)
{
    const struct loop *first = a, *second = b;
    if (rank(first) != rank(second))
        return COMPARE(rank(second), rank(first));
    if (first->mark_count != second->mark_count)
        return COMPARE(second->mark_count, first->mark_count);
    return first->track != second->track ? COMPARE(first->track, second->track)
                                         : COMPARE(first->name, second->name);
}

void frames_list_loops(const struct capture *capture, loop_array *loops)
{
    struct map numbers = {0};
    array_each (mark, &capture->marks) {
        uint64_t key = map_key(mark->track, (uint32_t)mark->name << 4 | mark->source);
        uint32_t number = map_get(&numbers, key);
        if (!number) {
            array_push(loops,
                       (struct loop){.source = mark->source, .name = mark->name, .track = mark->track});
            map_put(&numbers, key, number = (uint32_t)loops->count);
        }
        loops->items[number - 1].mark_count++;
    }
    map_free(&numbers);
    array_sort(loops, best_first);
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

static void cut_at_marks(struct frames *frames, const struct capture *capture, const struct loop *loop,
                         const bool *marking)
{
    bool is_in_order = true;
    array_each (mark, &capture->marks) {
        if (mark->source != loop->source || mark->name != loop->name || !marking[mark->track])
            continue;
        is_in_order &= !frames->all.count || array_last(&frames->all)->start_ns <= mark->time_ns;
        array_push(&frames->all, (struct frame){.start_ns = mark->time_ns, .track = mark->track});
    }
    if (!is_in_order)
        array_sort(&frames->all, by_time);

    /* Across a pause or a lost mark, two marks would bound a false spike. */
    interval_array breaks = {0};
    gaps_add_paused(capture, marking, &breaks);
    gaps_add_unmarked(capture, marking, &breaks);
    intervals_merge(&breaks);
    size_t kept = 0;
    for (size_t i = 1; i < frames->all.count; i++) {
        struct frame opening = frames->all.items[i - 1], closing = frames->all.items[i];
        if (intervals_overlap(&breaks, opening.start_ns, closing.start_ns))
            frames->left_out++;
        else
            frames->all.items[kept++] =
                (struct frame){opening.start_ns, closing.start_ns - opening.start_ns, closing.track};
    }
    frames->all.count = kept;
    array_free(&breaks);
}

static int by_end(const void *first, const void *second)
{
    const struct frame *a = first, *b = second;
    return frame_end_ns(a) != frame_end_ns(b) ? COMPARE(frame_end_ns(a), frame_end_ns(b))
                                              : COMPARE(a->track, b->track);
}

static void take_calls(struct frames *frames, const struct capture *capture, const bool *marking)
{
    interval_array pauses = {0};
    gaps_add_paused(capture, marking, &pauses);
    intervals_merge(&pauses);
    array_each (call, &capture->calls) {
        if (marking[call->track] &&
            intervals_overlap(&pauses, call->time_ns, call->time_ns + call->duration_ns))
            frames->left_out++;
        else if (marking[call->track])
            array_push(&frames->all, (struct frame){call->time_ns, call->duration_ns, call->track});
    }
    array_sort(&frames->all, by_end);
    array_free(&pauses);
}

int frames_from_marks(struct frames *frames, const struct capture *capture, const struct query *query,
                      const bool *chosen)
{
    loop_array loops = {0};
    frames_list_loops(capture, &loops);
    size_t best = 0;
    while (best < loops.count && !is_wanted(capture, query, chosen, &loops.items[best]))
        best++;
    int rc = best < loops.count ? 0 : fail_with_loops(capture, &loops);
    if (best < loops.count) {
        const struct loop *loop = &loops.items[best];
        /* Any thread of a pool may serve a request. */
        bool joins_threads = chosen ? !strcmp(query->frame_thread, "all") : loop->source == MARK_CALL;
        bool *marking = memory_zeroed(capture->tracks.count, sizeof *marking);
        size_t threads = 0;
        array_each (other, &loops) {
            bool marks = other == loop ||
                         (joins_threads && other->source == loop->source && other->name == loop->name);
            marking[other->track] |= marks;
            threads += marks;
        }
        if (loop->source == MARK_CALL)
            take_calls(frames, capture, marking);
        else
            cut_at_marks(frames, capture, loop, marking);
        frames->function = loop->source >= MARK_FUNCTION ? capture_text(capture, loop->name) : NULL;
        frames->origin =
            describe(capture, loop, threads > 1 ? "all threads" : track_name(capture, loop->track));
        free(marking);
    }
    array_free(&loops);
    return rc;
}
