/* Sets of half-open stretches of time. */
#ifndef JUDDER_BASE_INTERVALS_H
#define JUDDER_BASE_INTERVALS_H

#include "base/memory.h"

struct interval {
    int64_t start_ns, end_ns;
};

typedef ARRAY(struct interval) interval_array;

/* Sorts them and joins those that touch. The functions below need that. */
void intervals_merge(interval_array *intervals);

/* The position of the first one that ends after `time_ns`. */
size_t intervals_first_after(const interval_array *intervals, int64_t time_ns);

bool intervals_overlap(const interval_array *intervals, int64_t start_ns, int64_t end_ns);

/* These two add to `to` the parts of `intervals` that lie outside, or inside, the others. */
void intervals_subtract(const interval_array *intervals, const interval_array *others, interval_array *to);
void intervals_intersect(const interval_array *intervals, const interval_array *others, interval_array *to);

/* Whether any holds an instant from `first_ns` to `last_ns`, both included. */
static inline bool intervals_touch(const interval_array *intervals, int64_t first_ns, int64_t last_ns)
{
    return intervals_overlap(intervals, first_ns, last_ns + 1);
}

#endif
