/* Walks the entries of a series, a bounded batch in memory at a time. */
#ifndef JUDDER_ANALYSIS_QUERY_WALK_ENTRIES_H
#define JUDDER_ANALYSIS_QUERY_WALK_ENTRIES_H

#include "analysis/query/paths.h"
#include "base/intervals.h"
#include "capture/read/series_reader.h"

struct entry_walk {
    struct capture *capture;
    const struct capture_series *series;
    const interval_array *windows;
    struct paths *zones; /* if set, each entry comes with the path of the zone that its middle fell in */
    void (*on_entry)(void *context, const struct entry *entry, uint32_t zone);
    void *context;
    const char *label; /* if set, only the entries with this type or lock */
    /* If set, a heap's frees come here, each with the freeing thread's zone. Its allocations go to on_entry.
     */
    void (*on_free)(void *context, const struct entry *entry, uint32_t zone);
};

/* Gives the entries that touch the windows, in no particular order. Those of the peak have no zone, and are
 * sums at the moment when the heap is largest within the windows. */
void walk_entries(const struct entry_walk *walk);

static inline bool entry_has_label(const struct capture *capture, const struct entry *entry,
                                   const char *label)
{
    return !label || !strcmp(capture_text(capture, capture_label_text(capture, entry->label)), label);
}

/* How much of the entry's weight falls in the interval. */
static inline int64_t entry_weight_within(const struct capture_series *series, const struct entry *entry,
                                          struct interval within)
{
    if (!series->is.weights_last)
        return entry->time_ns >= within.start_ns && entry->time_ns < within.end_ns ? entry->weight : 0;
    return MAX(MIN(entry->time_ns + entry->weight, within.end_ns) - MAX(entry->time_ns, within.start_ns), 0);
}

#endif
