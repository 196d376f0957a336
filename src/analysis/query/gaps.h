/* What a capture lacks, and when. */
#ifndef JUDDER_ANALYSIS_QUERY_GAPS_H
#define JUDDER_ANALYSIS_QUERY_GAPS_H

#include "base/intervals.h"
#include "capture/read/reader.h"

struct losses {
    uint64_t events;
    uint64_t garbled;
    uint64_t stray_ends;
    uint64_t bad_spans;
    int64_t stalled_ns;
    uint64_t samples;
    uint64_t unknown_frees;
};

/* Sums the gaps that touch the windows. `chosen` is by track, or NULL for all. */
struct losses gaps_sum(const struct capture *capture, const interval_array *windows, const bool *chosen);

/* Each of these adds intervals, which the caller merges. */

/* When any track lost events. */
void gaps_add_lossy(const struct capture *capture, interval_array *to);

/* What a trimmed capture has left out. */
void gaps_add_trimmed(const struct capture *capture, interval_array *to);

/* When any thread waited for a lossless recorder. */
void gaps_add_stalled(const struct capture *capture, interval_array *to);

/* When the process of a chosen track was paused. */
void gaps_add_paused(const struct capture *capture, const bool *chosen, interval_array *to);

/* When the process of a chosen track was stopped. */
void gaps_add_stopped(const struct capture *capture, const bool *chosen, interval_array *to);

/* When a chosen track may have lost marks. */
void gaps_add_unmarked(const struct capture *capture, const bool *chosen, interval_array *to);

#endif
