/* A request that was answered within one turn of the server's loop is that turn. The others were timed at
 * their sockets. */
#include "analysis/frames/timed_requests.h"
#include "analysis/loops/capture_loops.h"
#include "base/error.h"
#include "capture/model/request_model.h"

#include <errno.h>

/* Returns whether the loop is the first to run in any of the processes that are still sought. */
static bool claims_processes(const struct capture_loops *loops, const struct capture *capture,
                             const struct loop_facts *loop, struct map *sought)
{
    event_array turns = {0};
    size_t count = sought->count;
    capture_loops_add_frames(loops, capture, loop, &(size_t){0}, &turns);
    array_each (turn, &turns)
        if (map_get(sought, capture->tracks.items[turn->track].is.process))
            map_remove(sought, capture->tracks.items[turn->track].is.process);
    array_free(&turns);
    return sought->count < count;
}

/* The main loop of each process that has timed requests, or else the program's. */
static void take_serving_turns(struct frames *turns, const struct capture_loops *loops,
                               const struct capture *capture)
{
    struct map sought = {0};
    array_each (request, &capture->requests)
        map_put(&sought, capture->tracks.items[request->track].is.process, true);
    array_each (loop, &loops->all) {
        if (capture->requests.count ? !sought.count || !claims_processes(loops, capture, loop, &sought)
                                    : loop != loops->all.items)
            continue;
        turns->progress.turns = 0;
        frames_take_turns(turns, capture, loops, loop, NULL);
    }
    map_free(&sought);
}

static event_array marks_of(const timed_request_array *requests)
{
    event_array marks = {0};
    array_each (request, requests)
        array_push(&marks, (struct event){request->frame.is_averaged ? EVENT_MARK_RUN : EVENT_MARK,
                                          request->frame.track, request->frame.start_ns,
                                          .duration_ns = request->frame.duration_ns});
    return marks;
}

static char *describe(size_t timed, bool has_turns)
{
    if (!has_turns)
        return string_format("requests that were timed at their sockets, which takes %s or more",
                             spell_duration(LEAST_REQUEST_NS).text);
    if (!timed)
        return string_copy("requests, each as one turn of the loop; none was seen to span several");
    return string_format("requests, of which %s spanned turns of the loop and %s timed at the socket; each "
                         "other turn stands for one",
                         spell_count(timed).text, timed > 1 ? "were" : "was");
}

static bool are_same(const struct frame *a, const struct frame *b)
{
    return a->start_ns == b->start_ns && a->duration_ns == b->duration_ns && a->track == b->track;
}

static void cut(struct frames *fresh, const struct capture_loops *loops, const struct capture *capture,
                const bool *chosen)
{
    take_serving_turns(fresh, loops, capture);
    bool has_turns = fresh->all.count;
    timed_requests_find(capture, &fresh->all, &fresh->requests);
    size_t kept = 0;
    array_each (turn, &fresh->all)
        if (!chosen || chosen[turn->track])
            fresh->all.items[kept++] = *turn;
    fresh->all.count = kept;
    event_array marks = marks_of(&fresh->requests);
    fresh->progress.calls = 0;
    frames_take_calls(fresh, capture, &marks, chosen);
    array_free(&marks);
    free(fresh->origin);
    fresh->origin = describe(fresh->all.count - kept, has_turns);
}

int frames_from_requests(struct frames *frames, struct capture *capture, const bool *chosen)
{
    if (!capture->requests.count && !capture_property(capture, PROPERTY_REQUEST_PERIOD))
        return fail(-ENOENT, "%s has no requests: no recorded process was seen to listen on a TCP port",
                    capture->path);
    struct frames_progress *progress = &frames->progress;
    struct capture_loops *loops = progress->found ?: (progress->found = memory_zeroed(1, sizeof *loops));
    capture_loops_update(loops, capture);
    struct frames fresh = {0};
    cut(&fresh, loops, capture, chosen);

    /* A request that ends takes the place of earlier turns. */
    size_t same = 0;
    while (same < MIN(frames->all.count, fresh.all.count) &&
           are_same(&frames->all.items[same], &fresh.all.items[same]))
        same++;
    frames->unchanged = same;
    array_swap(&frames->all, &fresh.all);
    array_swap(&frames->requests, &fresh.requests);
    array_swap(&frames->origin, &fresh.origin);
    frames->left_out = fresh.left_out;
    frames->opening = fresh.opening;
    frames->unparted_ns = fresh.unparted_ns;
    frames->rule = (struct spike_rule){.least_ns = LEAST_REQUEST_NS};
    frames->are_turns = frames->are_requests = true;
    frames_free(&fresh);
    return 0;
}
