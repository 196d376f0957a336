/* Measures one series of a capture into a table, and keeps that up to date as the capture grows.
 *
 * Time is cut into jobs, which workers take on all cores. A worker builds its own call tree, whose nodes the
 * view links to rows, and adds its sums to the rows' tallies in the end. What can no longer change is
 * tallied once, as settled. The rest is provisional, and each update tallies it anew. */
#ifndef JUDDER_ANALYSIS_STATS_MEASURE_H
#define JUDDER_ANALYSIS_STATS_MEASURE_H

#include "analysis/query/selection.h"
#include "analysis/stats/stats.h"

struct measure;

struct measure_options {
    const char *series; /* if set, in place of the query's */
    bool joins_threads_by_name;
    const bool *wanted; /* if set: by enum column_id, columns beyond those that the query names */
    uint64_t job_size;  /* in zones or entries; 0: the default */

    /* If set, this is one side of a diff, whose table holds the rows of both. The measurement's own table
     * then has only values, by those rows' ids. */
    struct stats *diff;
    enum side side;
};

/* The capture and the query must outlive it. Its table is empty until the first update. */
int measure_start(struct measure **out, struct capture *capture, const struct query *query,
                  struct measure_options options);

/* `selection` is of that query and of the capture as it is now. */
int measure_update(struct measure *measure, struct selection *selection);

/* Fails, with a list, if the updates so far met no such path, name, type or lock as the query asks for. */
int measure_check_names(struct measure *measure);
struct stats *measure_stats(struct measure *measure);
void measure_free(struct measure *measure);

/* The series that the query names, or else its default. */
const char *measure_series_name(const struct capture *capture, const struct query *query);
struct frame_range frame_range_of(const struct selection *selection);

#endif
