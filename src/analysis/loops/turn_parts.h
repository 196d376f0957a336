/* Splits a turn of a periodic loop into what the timer, the scheduler and the loop itself took. */
#ifndef JUDDER_ANALYSIS_LOOPS_TURN_PARTS_H
#define JUDDER_ANALYSIS_LOOPS_TURN_PARTS_H

#include "analysis/frames/frames.h"

struct turn_parts {
    int64_t timer_ns; /* asleep after it was due */
    int64_t queue_ns; /* ready, without a processor */
    int64_t work_ns;  /* the rest, with the waits of the work itself */
};

struct turn_parts turn_parts_of(struct capture *capture, const struct frame *turn);

#endif
