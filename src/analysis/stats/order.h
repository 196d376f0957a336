/* Chooses and sorts the rows of a table. */
#ifndef JUDDER_ANALYSIS_STATS_ORDER_H
#define JUDDER_ANALYSIS_STATS_ORDER_H

#include "analysis/query/name_patterns.h"
#include "analysis/stats/stats.h"

/* Where --by splits rows, a table also has their sums in both directions. */
enum row_set {
    ROWS_MAIN,
    ROWS_OF_GROUPS,
    ROWS_OVERALL,
};

bool stats_row_is_in(const struct stats *stats, uint32_t id, enum row_set set);

/* Whether --name lets the row through. */
bool stats_row_is_named(const struct stats *stats, const struct query *query, uint32_t id);

/* Fails, listing the names where the path goes astray, unless a row has it. */
int stats_find_row(const struct stats *stats, const char *path, uint32_t *id);

/* The rows that --name and --path let through, as --sort and --reverse order them. `as_tree` changes the
 * default from self to total. */
int stats_order(const struct stats *stats, const struct query *query, enum row_set set, bool as_tree,
                u32_array *ids);

/* Keeps the first rows with their ancestors, at most `limit`, and puts them depth first. `levels` gets each
 * one's distance from the outermost. */
void stats_order_as_tree(const struct stats *stats, u32_array *ids, size_t limit, u32_array *levels);

#endif
