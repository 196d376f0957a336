/* Finds whether the ticks of a loop's threads come at a steady period. */
#ifndef JUDDER_ANALYSIS_LOOPS_PERIOD_H
#define JUDDER_ANALYSIS_LOOPS_PERIOD_H

#include "base/memory.h"

/* What some consecutive ticks of one thread say. */
struct period_vote {
    int64_t period_ns; /* 0: they are not steady */
    int64_t work_ns;   /* of a typical one */
};

/* Zeroed, these two are ready. */
struct recent_ticks {
    i64_array starts_ns, durations_ns;
};

struct period_votes {
    ARRAY(struct period_vote) all; /* a bounded choice, spread over the whole time */
    uint64_t count, stride;
};

void ticks_add(struct recent_ticks *ticks, int64_t start_ns, int64_t duration_ns, struct period_votes *votes);

/* Lets those vote that are left, if there are enough. */
void ticks_finish(struct recent_ticks *ticks, struct period_votes *votes);
void ticks_free(struct recent_ticks *ticks);

/* What most votes say. It has no period unless the loop is steady. */
struct period_vote period_elect(const struct period_votes *votes);

#endif
