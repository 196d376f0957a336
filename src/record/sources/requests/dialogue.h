/* Finds the questions and answers of one connection in readings of its counters. On a connection that the
 * program accepted the other end asks, and on one that it made the program does.
 * docs/internals/requests.md gives the rules and their reasons. */
#ifndef JUDDER_RECORD_SOURCES_REQUESTS_DIALOGUE_H
#define JUDDER_RECORD_SOURCES_REQUESTS_DIALOGUE_H

#include "capture/model/request_model.h"
#include "os/tcp_diag.h"

/* With the first two fields set, it is ready. */
struct dialogue {
    bool is_outgoing;
    int64_t tick_ns;

    bool has_reading;
    struct tcp_reading latest;
    int64_t moved_ns;         /* when data was last seen to have passed */
    bool is_open;             /* a question awaits its answer */
    struct interval asked;    /* when its last segment passed */
    uint32_t answer_segments; /* that a quick question usually gets, or 0 if that is unknown */
    unsigned doubts;          /* how many quick exchanges it takes to trust it again */
};

struct timing {
    struct interval time;
    struct request_errors errors;
};

/* Returns whether an exchange that could be timed has ended since the last reading. It runs from the end of
 * the question to the start of the answer. */
bool dialogue_take(struct dialogue *dialogue, const struct tcp_reading *reading, struct timing *exchange);

/* For how long an exchange that may yet be timed has been open, or 0. */
static inline int64_t dialogue_waited_ns(const struct dialogue *dialogue, int64_t now_ns)
{
    return dialogue->is_open && !dialogue->doubts ? MAX(now_ns - dialogue->asked.end_ns, 1) : 0;
}

#endif
