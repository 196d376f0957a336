#include "analysis/why/request_fibers.h"

#include "analysis/query/tracks.h"
#include "analysis/query/wait_objects.h"
#include "analysis/query/walk_entries.h"
#include "base/units.h"

#define SLACK_NS (3 * MILLISECOND_NS)
#define LEAD_NS \
    (10 * MILLISECOND_NS) /* a fiber is only polled, so its last wait at the socket may be missing */

enum {
    MOST_SPIKES = 256 /* each is held against each wait near any */
};

/* What one fiber did around one request. */
struct candidate {
    struct frame *request;
    uint32_t track;
    int64_t off_ns; /* from the end of its wait at a socket to the request's start, plus 1; or 0 */
    int64_t parked_ns;
    bool is_at_socket; /* in the middle of the request */
};

struct search {
    struct why *why;
    const struct capture *capture;
    ARRAY(struct frame *) requests;
    ARRAY(struct candidate) candidates;
    struct map numbers;
};

static struct candidate *candidate_of(struct search *search, size_t position, uint32_t track)
{
    uint64_t key = map_key((uint32_t)position, track);
    if (!map_get(&search->numbers, key)) {
        array_push(&search->candidates, (struct candidate){search->requests.items[position], .track = track});
        map_put(&search->numbers, key, (uint32_t)search->candidates.count);
    }
    return &search->candidates.items[map_get(&search->numbers, key) - 1];
}

static void take_wait(void *context, const struct entry *wait, uint32_t zone)
{
    (void)zone;
    struct search *search = context;
    const struct capture *capture = search->capture;
    if (!track_is_fiber(capture, wait->track) ||
        facts_of(&search->why->paths, profile_path(&search->why->paths, wait->stack))->role == ROLE_FILLER)
        return;
    bool is_socket = wait_object_of(capture, wait->label).type == OBJECT_SOCKET;
    int64_t until_ns = wait->time_ns + wait->weight;
    for (size_t at = 0; at < search->requests.count; at++) {
        const struct frame *request = search->requests.items[at];
        int64_t start_ns = request->start_ns, end_ns = frame_end_ns(request);
        if (until_ns < start_ns - LEAD_NS || wait->time_ns > end_ns - SLACK_NS ||
            !frame_shares_process(capture, request, wait->track))
            continue;
        struct candidate *candidate = candidate_of(search, at, wait->track);
        int64_t off_ns = llabs(until_ns - start_ns) + 1;
        if (is_socket && until_ns > start_ns + SLACK_NS)
            candidate->is_at_socket = true;
        else if (is_socket)
            candidate->off_ns = MIN(candidate->off_ns ?: off_ns, off_ns);
        else if (wait->time_ns > start_ns - SLACK_NS && until_ns < end_ns + SLACK_NS)
            candidate->parked_ns += wait->weight;
    }
}

static int farthest_first(const void *first, const void *second)
{
    const struct candidate *a = first, *b = second;
    return COMPARE(b->off_ns, a->off_ns) ?: COMPARE(a->track, b->track);
}

static int longest_first(const void *a, const void *b)
{
    return COMPARE((*(struct frame *const *)b)->duration_ns, (*(struct frame *const *)a)->duration_ns);
}

static bool has_fibers(const struct capture *capture)
{
    for (uint32_t track = 1; track < capture->tracks.count; track++)
        if (track_is_fiber(capture, track))
            return true;
    return false;
}

void find_request_fibers(struct why *why, const struct selection *selection)
{
    struct capture *capture = selection->capture;
    if (!selection->frames.are_requests || !has_fibers(capture))
        return;
    struct search search = {why, .capture = capture};
    interval_array windows = {0};
    array_each (spike, &why->spikes)
        if (!spike->lacks_detail)
            array_push(&search.requests, &spike->seen);
    array_sort(&search.requests, longest_first);
    search.requests.count = MIN(search.requests.count, MOST_SPIKES);
    array_each (request, &search.requests)
        array_push(&windows, (struct interval){(*request)->start_ns - LEAD_NS, frame_end_ns(*request)});
    intervals_merge(&windows);
    walk_entries(&(struct entry_walk){capture, capture_find_series(capture, "waits"), &windows, NULL,
                                      take_wait, .context = &search});
    array_sort(&search.candidates, farthest_first);
    array_each (candidate, &search.candidates)
        if (candidate->off_ns && !candidate->is_at_socket &&
            candidate->parked_ns > candidate->request->duration_ns / 2)
            candidate->request->track = candidate->track;
    array_free(&windows);
    array_free(&search.requests);
    array_free(&search.candidates);
    map_free(&search.numbers);
}
