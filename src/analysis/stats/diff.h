/* Compares two measurements row by row. The result is a table like theirs. */
#ifndef JUDDER_ANALYSIS_STATS_DIFF_H
#define JUDDER_ANALYSIS_STATS_DIFF_H

#include "analysis/stats/measure.h"

struct diff {
    struct stats stats;
    struct capture *captures[SIDES];
    struct query queries[SIDES]; /* shallow copies */
    struct selection selections[SIDES];
    struct measure *measures[SIDES];
    bool takes_totals;
    bool named[COLUMN_IDS]; /* by the query */
};

/* The captures, which may be one, and the query must outlive it, and it must stay where it is. Free it even
 * after a failure. */
int diff_start(struct diff *diff, struct capture *old_capture, struct capture *new_capture,
               const struct query *query);
int diff_update(struct diff *diff);
void diff_free(struct diff *diff);

#endif
