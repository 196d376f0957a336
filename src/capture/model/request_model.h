/* A request that was timed at its socket is a mark of MARK_REQUEST on the first thread of its process. */
#ifndef JUDDER_CAPTURE_MODEL_REQUEST_MODEL_H
#define JUDDER_CAPTURE_MODEL_REQUEST_MODEL_H

#include "base/units.h"
#include "capture/model/model.h"

/* A shorter one is too quick to be timed. */
#define LEAST_REQUEST_NS (5 * MILLISECOND_NS)

/* How far its start and its end may be off, either way. The mark's subject has these in microseconds, with a
 * space between. */
struct request_errors {
    int64_t start_ns, end_ns;
};

/* The mean nanoseconds between two readings of a connection that was in use, or 0. Only a server has it. */
#define PROPERTY_REQUEST_PERIOD "request_period"

/* An entry has the track of a request's mark, a peer as its label, and as its weight how long the request
 * waited for that. */
#define SERIES_PEERS "peers"

/* The time of that entry. Whatever keeps the request's last part in detail keeps the entry too. */
static inline int64_t request_peer_time_ns(const struct event *mark)
{
    return mark->time_ns + mark->duration_ns - MIN(mark->duration_ns / 2, 10 * MILLISECOND_NS);
}

static inline bool event_is_request(const struct event *event)
{
    return event->kind == EVENT_MARK && event->value == MARK_REQUEST;
}

#endif
