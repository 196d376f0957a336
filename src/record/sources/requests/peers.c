#include "record/sources/requests/peers.h"

#include "base/units.h"

#define RIVAL_NS (250 * MILLISECOND_NS)

enum {
    KEPT_CALLS = 1024,
    LEAST_PART_DIVISOR = 4,
    LAST_PART_DIVISOR = 10, /* of a request, in which the answer comes */
};

static int64_t length_of(const struct exchange *exchange)
{
    return exchange->time.end_ns - exchange->time.start_ns;
}

static bool lies_within(const struct peer_matching *matching, const struct exchange *call,
                        const struct exchange *request)
{
    return call->pid == request->pid && call->time.start_ns >= request->time.start_ns - matching->slack_ns &&
           call->time.end_ns <= request->time.end_ns + matching->slack_ns;
}

/* How badly the call fits as the one that ended the request. INT64_MAX: it cannot have. */
static int64_t misfit_of(const struct peer_matching *matching, const struct exchange *call,
                         const struct exchange *request)
{
    int64_t after_ns = request->time.end_ns - call->time.end_ns;
    if (!lies_within(matching, call, request) ||
        after_ns > matching->slack_ns + length_of(request) / LAST_PART_DIVISOR)
        return INT64_MAX;
    return llabs(after_ns) + llabs(call->time.start_ns - request->time.start_ns);
}

static bool is_of_another(const struct peer_matching *matching, const struct exchange *call,
                          int64_t misfit_ns)
{
    array_each (request, &matching->requests)
        if (misfit_of(matching, call, request) < misfit_ns - 2 * matching->slack_ns)
            return true;
    return false;
}

/* Where two peers fit about as well, neither is named. */
static const struct exchange *find_last_call(const struct peer_matching *matching,
                                             const struct exchange *request)
{
    const struct exchange *best = NULL;
    int64_t best_ns = INT64_MAX, other_peer_ns = INT64_MAX;
    array_each (call, &matching->calls) {
        int64_t misfit_ns = misfit_of(matching, call, request);
        if (misfit_ns == INT64_MAX || is_of_another(matching, call, misfit_ns))
            continue;
        if (best && strcmp(best->peer.address, call->peer.address) != 0)
            other_peer_ns = MIN(other_peer_ns, MAX(best_ns, misfit_ns));
        if (misfit_ns < best_ns) {
            best = call;
            best_ns = misfit_ns;
        }
    }
    return other_peer_ns - best_ns > matching->slack_ns / 2 ? best : NULL;
}

/* Earlier calls count if they led up to the last without a break, as a series of queries does. */
static int64_t wait_up_to(const struct peer_matching *matching, const struct exchange *last,
                          const struct exchange *request)
{
    int64_t waited_ns = length_of(last);
    for (size_t at = (size_t)(last - matching->calls.items); at--;) {
        const struct exchange *call = &matching->calls.items[at];
        if (lies_within(matching, call, request) && !strcmp(call->peer.address, last->peer.address) &&
            llabs(last->time.start_ns - call->time.end_ns) <= matching->slack_ns &&
            (call->connection == last->connection || !is_of_another(matching, call, INT64_MAX))) {
            waited_ns += length_of(call);
            last = call;
        }
    }
    return MIN(waited_ns, length_of(request));
}

static void find_peer(const struct peer_matching *matching, struct exchange *request)
{
    const struct exchange *last = find_last_call(matching, request);
    int64_t waited_ns = last ? wait_up_to(matching, last, request) : 0;
    if (last && waited_ns >= length_of(request) / LEAST_PART_DIVISOR) {
        request->peer = last->peer;
        request->waited_ns = waited_ns;
    }
}

static void drop_first(exchange_array *exchanges, size_t count)
{
    if (count)
        memmove(exchanges->items, exchanges->items + count,
                (exchanges->count -= count) * sizeof *exchanges->items);
}

void peer_matching_settle(struct peer_matching *matching, int64_t limit_ns, exchange_array *settled)
{
    exchange_array *requests = &matching->requests;
    for (; matching->settled < requests->count && requests->items[matching->settled].time.end_ns <= limit_ns;
         matching->settled++) {
        find_peer(matching, &requests->items[matching->settled]);
        array_push(settled, requests->items[matching->settled]);
    }
    size_t old = 0;
    while (old < matching->settled && requests->items[old].time.end_ns < limit_ns - RIVAL_NS)
        old++;
    drop_first(requests, old);
    matching->settled -= old;
    if (matching->calls.count > 2 * KEPT_CALLS)
        drop_first(&matching->calls, matching->calls.count - KEPT_CALLS);
}

void peer_matching_free(struct peer_matching *matching)
{
    array_free(&matching->requests);
    array_free(&matching->calls);
}
