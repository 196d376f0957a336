/* Joins the parts of long waits, so that each is one call of its whole length. */
#ifndef JUDDER_ANALYSIS_STATS_LONG_WAITS_H
#define JUDDER_ANALYSIS_STATS_LONG_WAITS_H

#include "analysis/stats/worker.h"

/* Zeroed, it is empty. */
struct long_waits {
    ARRAY(struct long_wait) all;
    struct map by_end;
    int64_t latest_end_ns;
};

void long_waits_add(struct long_waits *waits, const struct entry *first_part, uint32_t node);

/* Follows them as far as they go, also past the job, gives the worker the calls, and frees all. */
void long_waits_finish(struct long_waits *waits, struct worker *worker);

#endif
