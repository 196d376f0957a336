/* Which fiber ran on a thread, where the recorder saw that from outside, as it does with goroutines. */
#ifndef JUDDER_ANALYSIS_QUERY_SEEN_FIBERS_H
#define JUDDER_ANALYSIS_QUERY_SEEN_FIBERS_H

#include "base/intervals.h"
#include "capture/read/reader.h"

/* Zeroed, it knows of none. */
struct seen_fibers {
    ARRAY(struct seen_switch) switches;
};

/* Loads what is needed for times within the windows. */
void seen_fibers_load(struct seen_fibers *fibers, struct capture *capture, const interval_array *windows);

/* The fiber's track, or 0. */
uint32_t seen_fiber_at(const struct seen_fibers *fibers, uint32_t thread, int64_t time_ns);
void seen_fibers_free(struct seen_fibers *fibers);

#endif
