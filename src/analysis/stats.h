/* Counts and sums of a series, by name or by path. */
#ifndef JUDDER_ANALYSIS_STATS_H
#define JUDDER_ANALYSIS_STATS_H

#include "analysis/paths.h"
#include "analysis/selection.h"

struct stats_row {
    uint32_t path;  /* for a row by name, the first path that ends in it */
    uint32_t group; /* the track, or the name of the zone, that --by keeps apart */
    uint64_t count, unfinished;
    int64_t total, self;
};

struct stats {
    const struct capture_series *series; /* NULL: zones */
    struct paths paths;
    /* By name: largest self first. By path: depth first, and among siblings largest total first. */
    ARRAY(struct stats_row) rows;
    uint64_t count, unfinished, cut_stacks;
    int64_t total;
};

int stats_compute(struct stats *stats, const struct selection *selection);
void stats_sort_by_self(struct stats *stats);
void stats_free(struct stats *stats);

/* The whole capture's zones and spans, without decoding any block of zones. */
void stats_summarize_zones(struct capture *capture, uint64_t *count, int64_t *total_ns);

#endif
