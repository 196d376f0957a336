/* What a compacted file keeps of the gaps. */
#ifndef JUDDER_RECORD_RETENTION_GAP_MERGING_H
#define JUDDER_RECORD_RETENTION_GAP_MERGING_H

#include "base/intervals.h"
#include "capture/filter/thinned_writer.h"

/* Removes what has become void: the news of spans and frames that have ended since, and of kept stretches.
 * `frame_ends_ns` has the latest end of a frame for each track. */
void gaps_drop_void(event_array *gaps, const i64_array *frame_ends_ns);

/* Between two kept stretches, all losses of one kind and track, or of all tracks, become one. Pauses and lost
 * marks only do where there are more than `most_breaks`, since the frames between them then cease to count.
 * It adds the times of those that remain to `breaks`. Shortages stay only in the kept stretches. */
void gaps_write_merged(const event_array *gaps, const interval_array *kept, size_t most_breaks,
                       bool joins_tracks, interval_array *breaks, struct thinned_writer *thinned);

#endif
