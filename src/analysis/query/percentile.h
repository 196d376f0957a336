/* Nearest-rank percentiles. There must be at least one value. */
#ifndef JUDDER_ANALYSIS_QUERY_PERCENTILE_H
#define JUDDER_ANALYSIS_QUERY_PERCENTILE_H

#include "base/memory.h"

static inline int compare_values(const void *a, const void *b)
{
    return COMPARE(*(const int64_t *)a, *(const int64_t *)b);
}

static inline int64_t percentile_of_sorted(const int64_t *values, size_t count, unsigned percent)
{
    return values[MAX((count * percent + 99) / 100, 1) - 1];
}

/* For values that are not negative. Of millions, it is several times as fast as qsort(). */
void values_sort(int64_t *values, size_t count);

/* Leaves the values in any order, which is several times as fast. */
int64_t percentile_by_selection(int64_t *values, size_t count, unsigned percent);

/* Sorts the values. */
static inline int64_t percentile(int64_t *values, size_t count, unsigned percent)
{
    qsort(values, count, sizeof *values, compare_values);
    return percentile_of_sorted(values, count, percent);
}

#endif
