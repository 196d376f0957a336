#include "analysis/why/request_blame.h"

#include "analysis/frames/timed_requests.h"

static struct cause waiting_of(const struct timed_request *request, uint32_t label, int64_t ns)
{
    return (struct cause){.culprit = {request->frame.track, CAUSE_BLOCKED, TIME_BLOCKED, .excess_ns = ns,
                                      .end_ns = frame_end_ns(&request->frame),
                                      .object = {label ? OBJECT_SOCKET : OBJECT_NONE, .label = label}},
                          .is_wait_of_request = true};
}

/* Whether it lay in the turn that served the request or held it up. The idle wait before that ends with its
 * start. */
static bool is_in_turn(const struct culprit *culprit, struct interval turn)
{
    int64_t turn_ns = turn.end_ns - turn.start_ns;
    return (culprit->kind || culprit->zone.path) && culprit->excess_ns <= turn_ns + turn_ns / 4 &&
           (culprit->state != TIME_BLOCKED ||
            (culprit->end_ns > turn.start_ns && culprit->end_ns <= turn.end_ns));
}

static void correct(struct spike *spike, const struct timed_request *request, struct peer_wait peer)
{
    /* Where all frames are over the budget, none is typical of a request that does not wait. */
    bool has_typical = spike->typical_ns <= spike->threshold_ns;
    int64_t excess_ns = spike->seen.duration_ns - (has_typical ? spike->typical_ns : 0),
            least_ns = excess_ns / MIN_SHARE_DIVISOR;
    int64_t left_ns = excess_ns - peer.ns, turn_left_ns = request->turn.end_ns - request->turn.start_ns;
    cause_array causes = {0};
    if (peer.label)
        array_push(&causes, waiting_of(request, peer.label, peer.ns));
    array_each (cause, &spike->causes) {
        bool is_pause = cause->culprit.state == TIME_PAUSED;
        if (left_ns <= least_ns ||
            !(is_pause || (turn_left_ns > least_ns && is_in_turn(&cause->culprit, request->turn))))
            continue;
        turn_left_ns -= is_pause ? 0 : cause->culprit.excess_ns;
        array_push(&causes, *cause);
        array_last(&causes)->culprit.excess_ns = MIN(cause->culprit.excess_ns, left_ns);
        left_ns -= cause->culprit.excess_ns;
    }
    if (left_ns > MAX(excess_ns / 4, 0))
        array_push(&causes, waiting_of(request, 0, left_ns));
    array_sort(&causes, compare_causes);
    array_free(&spike->causes);
    spike->causes = causes;
    spike->pacing_ns = 0;
    spike->beats = (struct beats){0};
}

void blame_requests(struct why *why, const struct selection *selection)
{
    const struct frames *frames = &selection->frames;
    if (!frames->requests.count || !why->spikes.count)
        return;
    struct peer_wait *peers = timed_requests_load_peers(selection->capture, &frames->requests);
    array_each (spike, &why->spikes) {
        const struct timed_request *request = spike->frame < frames->all.count
                                                  ? timed_request_of(frames, &frames->all.items[spike->frame])
                                                  : NULL;
        if (!request || spike->lacks_detail)
            continue;
        struct peer_wait peer = peers[request - frames->requests.items];
        bool has_own_fiber = spike->seen.track != request->frame.track;
        if (peer.label || !has_own_fiber)
            correct(spike, request, peer);
    }
    free(peers);
}
