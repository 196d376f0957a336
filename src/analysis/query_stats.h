/* For query.c: sets the options of statistics. */
#ifndef JUDDER_ANALYSIS_QUERY_STATS_H
#define JUDDER_ANALYSIS_QUERY_STATS_H

#include "analysis/query.h"

static inline void strings_free(string_array *strings)
{
    array_each (string, strings)
        free(*string);
    array_free(strings);
}

static inline int set_text(char **field, const char *value)
{
    free(*field);
    *field = string_copy(value);
    return 0;
}

typedef int query_setter(struct query *query, const char *value);

query_setter query_set_series, query_set_label, query_set_lock, query_set_view, query_set_by, query_set_depth,
    query_set_hide, query_set_fold_system, query_set_name, query_set_columns, query_set_sort,
    query_set_reverse, query_set_unit, query_set_compare;

#endif
