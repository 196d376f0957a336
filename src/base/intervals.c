#include "base/intervals.h"

static int by_start(const void *a, const void *b)
{
    return COMPARE(((const struct interval *)a)->start_ns, ((const struct interval *)b)->start_ns);
}

void intervals_merge(interval_array *intervals)
{
    array_sort(intervals, by_start);
    size_t kept = 0;
    array_each (interval, intervals) {
        if (kept && interval->start_ns <= intervals->items[kept - 1].end_ns)
            intervals->items[kept - 1].end_ns = MAX(intervals->items[kept - 1].end_ns, interval->end_ns);
        else if (interval->start_ns < interval->end_ns)
            intervals->items[kept++] = *interval;
    }
    intervals->count = kept;
}

size_t intervals_first_after(const interval_array *intervals, int64_t time_ns)
{
    size_t low = 0, high = intervals->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (intervals->items[middle].end_ns > time_ns)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

bool intervals_overlap(const interval_array *intervals, int64_t start_ns, int64_t end_ns)
{
    size_t at = intervals_first_after(intervals, start_ns);
    return at < intervals->count && intervals->items[at].start_ns < end_ns;
}

void intervals_subtract(const interval_array *intervals, const interval_array *others, interval_array *to)
{
    array_each (interval, intervals) {
        int64_t start_ns = interval->start_ns;
        for (size_t at = intervals_first_after(others, start_ns);
             at < others->count && others->items[at].start_ns < interval->end_ns; at++) {
            if (others->items[at].start_ns > start_ns)
                array_push(to, (struct interval){start_ns, others->items[at].start_ns});
            start_ns = others->items[at].end_ns;
        }
        if (start_ns < interval->end_ns)
            array_push(to, (struct interval){start_ns, interval->end_ns});
    }
}

void intervals_intersect(const interval_array *intervals, const interval_array *others, interval_array *to)
{
    array_each (interval, intervals)
        for (size_t at = intervals_first_after(others, interval->start_ns);
             at < others->count && others->items[at].start_ns < interval->end_ns; at++)
            array_push(to, (struct interval){MAX(interval->start_ns, others->items[at].start_ns),
                                             MIN(interval->end_ns, others->items[at].end_ns)});
}
