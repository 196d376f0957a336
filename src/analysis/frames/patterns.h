/* Finds slow frames that are too many to stand out, and the rhythm in which slow frames come.
 * docs/concepts/spikes-and-causes.md gives the rules. */
#ifndef JUDDER_ANALYSIS_FRAMES_PATTERNS_H
#define JUDDER_ANALYSIS_FRAMES_PATTERNS_H

#include "analysis/frames/spikes.h"

/* Makes the slow frames of such patterns spikes, and the level around them that of the others. */
void baseline_add_patterns(struct baseline *baseline);

/* How many beats a frame missed, if it ended on one. */
int64_t missed_beats(int64_t duration_ns, int64_t beat_ns);

/* Zeroed, there is none. */
struct rhythm {
    size_t bursts, burst_frames; /* where slow frames come several in a row */
    int64_t period_ns;           /* where they or their bursts recur steadily */
    size_t period_frames;        /* where they do so after a number of frames */
};

/* `numbers` ascend. */
struct rhythm rhythm_of(const struct frames *frames, const size_t *numbers, size_t count);

#endif
