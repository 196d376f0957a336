/* An event loop under full load finds work whenever it asks, so no wait parts its turns. This tells such a
 * time from one long turn, and finds the stalls in it by their samples. */
#ifndef JUDDER_ANALYSIS_LOOPS_FULL_LOAD_H
#define JUDDER_ANALYSIS_LOOPS_FULL_LOAD_H

#include "analysis/loops/thread_history.h"
#include "capture/read/reader.h"

#define LOAD_REACH_NS SECOND_NS /* how much of a thread's history on either side of a stretch is of use */

struct feature_counts {
    uint32_t samples;
    struct map of_feature;
};

/* Zeroed but for the first three, it is ready. It holds until the history changes. */
struct full_load {
    const struct capture *capture;
    const struct thread_history *history;
    int64_t period_ns; /* between samples */
    struct interval known;
    bool is_full;
    struct feature_counts all, quick; /* the latter of samples in short turns */
};

/* Whether the loop went round without a rest near this stretch. */
bool full_load_covers(struct full_load *load, struct interval stretch);

/* For a stretch that it covers. */
void full_load_find_stalls(struct full_load *load, struct interval stretch, int64_t least_ns,
                           interval_array *stalls);
void full_load_free(struct full_load *load);

#endif
