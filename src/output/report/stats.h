/* Writes a table of statistics, whether measured, compared or a program's own. It needs no capture. */
#ifndef JUDDER_OUTPUT_REPORT_STATS_H
#define JUDDER_OUTPUT_REPORT_STATS_H

#include "analysis/stats/order.h"
#include "output/report/table.h"

/* `ids` are the rows to write, in that order; NULL for those that the query chooses. */
int stats_write(struct report *report, const struct stats *stats, const u32_array *ids);

/* For its parts. */

struct shown_column {
    int position; /* in the statistics, or -1 for one that is worked out here */
    enum column_id id;
    bool is_optional;
};
typedef ARRAY(struct shown_column) shown_array;

/* `levels` indents the rows of a tree; NULL for a list. */
void stats_write_rows(struct report *report, const struct stats *stats, const shown_array *columns,
                      enum row_set set, const u32_array *ids, const u32_array *levels);

/* What a column's values are multiplied by for --unit, and which unit they have then. */
long double stats_scale(const struct stats *stats, const struct query *query, int column, const char **unit);

/* Writes a column's value for the whole selection, in the query's unit. */
void stats_json_overall(struct report *report, const struct stats *stats, const char *key, int column);

/* What a diff has above its rows. */
void diff_write_heading(struct report *report, const struct stats *stats);

#endif
