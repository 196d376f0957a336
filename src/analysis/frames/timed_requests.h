/* The requests that the recorder timed at their sockets, held against the turns of their servers' loops. */
#ifndef JUDDER_ANALYSIS_FRAMES_TIMED_REQUESTS_H
#define JUDDER_ANALYSIS_FRAMES_TIMED_REQUESTS_H

#include "analysis/frames/frames.h"
#include "base/units.h"

/* Connections that were read less often than this may hide slow requests. */
#define ROUGH_REQUEST_PERIOD_NS (10 * MILLISECOND_NS)

/* 0 if it is unknown. */
int64_t requests_period_ns(const struct capture *capture);

/* Adds those that no single turn holds, in the order of their ends. `turns` must be in that order too, and
 * loses those that are parts of such a request, or are known to be none. */
void timed_requests_find(const struct capture *capture, frame_array *turns, timed_request_array *requests);

/* The request that is this frame, or NULL. */
const struct timed_request *timed_request_of(const struct frames *frames, const struct frame *frame);

struct peer_wait {
    uint32_t label; /* 0: no peer is known */
    int64_t ns;
};

/* Gives a new array with one for each of the requests. */
struct peer_wait *timed_requests_load_peers(struct capture *capture, const timed_request_array *requests);

#endif
