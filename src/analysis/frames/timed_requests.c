#include "analysis/frames/timed_requests.h"

#include "analysis/loops/turns.h"
#include "analysis/query/walk_entries.h"
#include "capture/model/request_model.h"

/* How far off the recorder's times usually are at most. */
#define SLACK_NS (2500 * MICROSECOND_NS)
#define TURN_EDGE_NS \
    (300 * MICROSECOND_NS) /* from a request to the start of its turn, or from the reply to the end */
#define MOST_ERROR_US 100000

/* A turn, in a list by process and then by end. Those of a pool's threads overlap. */
struct placed_turn {
    uint32_t process;
    struct frame *is;
    int64_t least_start_ns; /* of this one and the process's later ones */
    bool is_of_pool;
    bool is_request; /* a timed one */
    bool is_taken;   /* into one */
};

typedef ARRAY(struct placed_turn) placed_turn_array;

static uint32_t process_of(const struct capture *capture, uint32_t track)
{
    return capture->tracks.items[track].is.process;
}

static int by_process(const void *first, const void *second)
{
    const struct placed_turn *a = first, *b = second;
    return COMPARE(a->process, b->process) ?: COMPARE(a->is, b->is);
}

static void place_turns(const struct capture *capture, frame_array *turns, placed_turn_array *placed)
{
    struct map first_tracks = {0}, pools = {0};
    array_each (turn, turns) {
        uint32_t process = process_of(capture, turn->track), first = map_get(&first_tracks, process);
        if (turn->is_averaged || !turn->track)
            continue;
        array_push(placed, (struct placed_turn){process, turn, .least_start_ns = turn->start_ns});
        if (first != turn->track)
            map_put(first ? &pools : &first_tracks, process, turn->track);
    }
    array_sort(placed, by_process);
    for (size_t at = placed->count; at--;) {
        struct placed_turn *turn = &placed->items[at];
        turn->is_of_pool = map_get(&pools, turn->process);
        if (at + 1 < placed->count && turn[1].process == turn->process)
            turn->least_start_ns = MIN(turn->least_start_ns, turn[1].least_start_ns);
    }
    map_free(&first_tracks);
    map_free(&pools);
}

static size_t first_ending_after(const placed_turn_array *turns, uint32_t process, int64_t time_ns)
{
    size_t low = 0, high = turns->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        const struct placed_turn *turn = &turns->items[middle];
        if (turn->process != process ? turn->process > process : frame_end_ns(turn->is) > time_ns)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

/* Passes over the turns in the middle of a long request, but for the last of them. */
static size_t next_near_an_end(const placed_turn_array *turns, size_t at, const struct frame *request,
                               struct request_errors reach)
{
    const struct placed_turn *turn = &turns->items[at];
    if (turn->least_start_ns < request->start_ns + reach.start_ns + SLACK_NS)
        return at + 1;
    size_t near = first_ending_after(turns, turn->process, frame_end_ns(request) - reach.end_ns - SLACK_NS);
    return MAX(near, at + 2) - 1;
}

/* The turns of a process that touch a request. */
struct turns_around {
    struct placed_turn *first, *last; /* that began, and that ended, nearest to when it did */
    struct placed_turn *longest;      /* of those that bear on it */
    int64_t longest_ns;               /* within it */
};

static bool is_nearer(int64_t time_ns, int64_t to_ns, int64_t *least_ns)
{
    bool is = llabs(time_ns - to_ns) < *least_ns;
    *least_ns = is ? llabs(time_ns - to_ns) : *least_ns;
    return is;
}

static bool begins_with(const struct frame *turn, const struct frame *request)
{
    return llabs(turn->start_ns - request->start_ns) < SLACK_NS;
}

static bool ends_with(const struct frame *turn, const struct frame *request)
{
    return llabs(frame_end_ns(turn) - frame_end_ns(request)) < SLACK_NS;
}

/* The request was then served, or had to queue. Of a turn in between, nothing tells whether it mattered. */
static bool bears_on(const struct placed_turn *turn, const struct frame *request)
{
    if (turn->is_of_pool)
        return begins_with(turn->is, request) || ends_with(turn->is, request);
    return turn->is->start_ns < request->start_ns + SLACK_NS ||
           frame_end_ns(turn->is) > frame_end_ns(request) - SLACK_NS;
}

/* Where the loop slept through much of the request, the turns on either side of that are surely its ends,
 * even if others lie nearer. */
static void prefer_ends_of_sleep(const placed_turn_array *turns, uint32_t process,
                                 const struct frame *request, struct request_errors reach,
                                 struct turns_around *around)
{
    int64_t start_ns = request->start_ns, end_ns = frame_end_ns(request);
    for (size_t at = first_ending_after(turns, process, start_ns - reach.start_ns); at + 1 < turns->count;
         at = next_near_an_end(turns, at, request, reach)) {
        struct placed_turn *before = &turns->items[at], *after = before + 1;
        if (after->process != process || before->process != process || frame_end_ns(before->is) > end_ns)
            return;
        if (after->least_start_ns - frame_end_ns(before->is) < MAX(SLACK_NS, request->duration_ns / 3) ||
            after->least_start_ns < start_ns + SLACK_NS || frame_end_ns(before->is) > end_ns - SLACK_NS)
            continue;
        if (llabs(before->is->start_ns - start_ns) < reach.start_ns)
            around->first = before;
        if (llabs(frame_end_ns(after->is) - end_ns) < reach.end_ns)
            around->last = after;
    }
}

static struct turns_around find_around(const placed_turn_array *turns, uint32_t process,
                                       const struct frame *request, struct request_errors reach)
{
    struct turns_around around = {0};
    int64_t start_ns = request->start_ns, end_ns = frame_end_ns(request),
            off_ns[] = {reach.start_ns, reach.end_ns};
    for (size_t at = first_ending_after(turns, process, start_ns - reach.start_ns); at < turns->count;
         at = next_near_an_end(turns, at, request, reach)) {
        struct placed_turn *turn = &turns->items[at];
        if (turn->process != process || turn->least_start_ns > end_ns + reach.end_ns)
            break;
        int64_t from_ns = turn->is->start_ns, to_ns = frame_end_ns(turn->is);
        around.first = is_nearer(from_ns, start_ns, &off_ns[0]) ? turn : around.first;
        around.last = is_nearer(to_ns, end_ns, &off_ns[1]) ? turn : around.last;
        if (bears_on(turn, request) && MIN(to_ns, end_ns) - MAX(from_ns, start_ns) > around.longest_ns) {
            around.longest_ns = MIN(to_ns, end_ns) - MAX(from_ns, start_ns);
            around.longest = turn;
        }
    }
    prefer_ends_of_sleep(turns, process, request, reach, &around);
    return around;
}

/* Beside a pool's turn, other threads serve other requests. */
static bool holds(const struct placed_turn *turn, const struct frame *request)
{
    if (!turn || turn->is->duration_ns <= request->duration_ns / 2)
        return false;
    /* A goroutine's turn is found late, and a busy recorder times the socket roughly. */
    if (llabs(turn->is->start_ns - request->start_ns) +
            llabs(frame_end_ns(turn->is) - frame_end_ns(request)) <
        request->duration_ns / 8)
        return true;
    if (turn->is_of_pool)
        return begins_with(turn->is, request) && ends_with(turn->is, request);
    return turn->is->start_ns < request->start_ns + SLACK_NS &&
           frame_end_ns(turn->is) > frame_end_ns(request) - SLACK_NS;
}

/* A request wakes the loop, which goes back to sleep once it has replied. */
static void sharpen(struct timed_request *request, const struct turns_around *around)
{
    struct frame *frame = &request->frame;
    int64_t end_ns = around->last ? frame_end_ns(around->last->is) : frame_end_ns(frame),
            start_ns = around->first ? around->first->is->start_ns : frame->start_ns;
    if (end_ns <= start_ns)
        return;
    const struct placed_turn *serving = around->longest ?: around->last ?: around->first;
    *frame =
        (struct frame){start_ns, end_ns - start_ns, .track = serving ? serving->is->track : frame->track};
    if (around->longest && around->longest_ns > SLACK_NS / 2)
        request->turn = (struct interval){MAX(around->longest->is->start_ns, start_ns),
                                          MIN(frame_end_ns(around->longest->is), end_ns)};
    if (around->first)
        around->first->is_taken |= around->first->is->duration_ns < LEAST_STALL_NS;
    if (around->last)
        around->last->is_taken |= around->last->is->duration_ns < LEAST_STALL_NS;
}

/* How far from the mark's ends those of its turns may lie. */
static struct request_errors reach_of(const struct capture *capture, const struct event *mark)
{
    char *rest;
    uint64_t start_us =
                 strtoull(capture_text(capture, capture_text_of_string(capture, mark->subject)), &rest, 10),
             end_us = strtoull(rest, NULL, 10);
    return (struct request_errors){(int64_t)MIN(start_us, MOST_ERROR_US) * MICROSECOND_NS + TURN_EDGE_NS,
                                   (int64_t)MIN(end_us, MOST_ERROR_US) * MICROSECOND_NS + TURN_EDGE_NS};
}

static int by_end(const void *first, const void *second)
{
    const struct timed_request *a = first, *b = second;
    return COMPARE(frame_end_ns(&a->frame), frame_end_ns(&b->frame))
               ?: COMPARE(a->frame.start_ns, b->frame.start_ns) ?: COMPARE(a->peer_time_ns, b->peer_time_ns);
}

/* A long turn of a pool holds up nobody else, and would have been timed if it were a request. */
static void remove_others(frame_array *turns, const placed_turn_array *placed, bool were_all_timed)
{
    array_each (turn, placed)
        if (!turn->is_request && (turn->is_taken || (were_all_timed && turn->is_of_pool &&
                                                     turn->is->duration_ns > LEAST_REQUEST_NS)))
            turn->is->duration_ns = -1;
    size_t kept = 0;
    array_each (turn, turns)
        if (turn->duration_ns >= 0)
            turns->items[kept++] = *turn;
    turns->count = kept;
}

int64_t requests_period_ns(const struct capture *capture)
{
    const char *period = capture_property(capture, PROPERTY_REQUEST_PERIOD);
    return period ? MAX(strtoll(period, NULL, 10), 0) : 0;
}

void timed_requests_find(const struct capture *capture, frame_array *turns, timed_request_array *requests)
{
    placed_turn_array placed = {0};
    place_turns(capture, turns, &placed);
    array_each (mark, &capture->requests) {
        struct timed_request request = {
            {mark->time_ns, mark->duration_ns, mark->track, mark->kind == EVENT_MARK_RUN},
            request_peer_time_ns(mark),
            .mark_track = mark->track};
        struct turns_around around = {0};
        if (!request.frame.is_averaged)
            around = find_around(&placed, process_of(capture, mark->track), &request.frame,
                                 reach_of(capture, mark));
        if (holds(around.longest, &request.frame)) {
            around.longest->is_request = true;
            continue;
        }
        if (!request.frame.is_averaged)
            sharpen(&request, &around);
        array_push(requests, request);
    }
    array_sort(requests, by_end);
    remove_others(turns, &placed, requests_period_ns(capture) <= ROUGH_REQUEST_PERIOD_NS);
    array_free(&placed);
}

static int compare_with_frame(const void *frame, const void *request)
{
    const struct frame *a = frame, *b = &((const struct timed_request *)request)->frame;
    return COMPARE(frame_end_ns(a), frame_end_ns(b)) ?: COMPARE(a->start_ns, b->start_ns);
}

const struct timed_request *timed_request_of(const struct frames *frames, const struct frame *frame)
{
    const timed_request_array *all = &frames->requests;
    return all->count ? bsearch(frame, all->items, all->count, sizeof *all->items, compare_with_frame) : NULL;
}

struct peer_search {
    const timed_request_array *requests;
    struct map by_time; /* positions, plus 1 */
    struct peer_wait *waits;
};

static uint64_t key_of(uint32_t track, int64_t time_ns)
{
    return (uint64_t)time_ns ^ (uint64_t)track << 40;
}

static void take_peer(void *context, const struct entry *entry, uint32_t zone)
{
    (void)zone;
    const struct peer_search *search = context;
    uint32_t number = map_get(&search->by_time, key_of(entry->track, entry->time_ns));
    if (number)
        search->waits[number - 1] = (struct peer_wait){
            entry->label, MIN(entry->weight, search->requests->items[number - 1].frame.duration_ns)};
}

struct peer_wait *timed_requests_load_peers(struct capture *capture, const timed_request_array *requests)
{
    struct peer_search search = {requests, .waits = memory_zeroed(requests->count + 1, sizeof *search.waits)};
    for (uint32_t at = 0; at < requests->count; at++)
        map_put(&search.by_time, key_of(requests->items[at].mark_track, requests->items[at].peer_time_ns),
                at + 1);
    walk_entries(&(struct entry_walk){capture, capture_find_series(capture, SERIES_PEERS),
                                      &(interval_array){&(struct interval){0, INT64_MAX}, 1, 0}, NULL,
                                      take_peer, .context = &search});
    map_free(&search.by_time);
    return search.waits;
}
