/* The worst frames and the spikes, kept up to date at the cost of the new frames. */
#ifndef JUDDER_ANALYSIS_NAVIGATOR_LANDMARKS_H
#define JUDDER_ANALYSIS_NAVIGATOR_LANDMARKS_H

#include "analysis/query/coverage.h"
#include "base/bytes.h"

/* Zeroed, it is ready. */
struct landmarks {
    ARRAY(size_t) worst_of_group;
    byte_array is_spike; /* by frame */
    size_t spike_count;
    interval_array kept; /* the time that has detail */
    bool is_thinned;
};

/* Frames before `unchanged` are as they were at the last call. A budget, unless 0, tells the spikes. */
void landmarks_update(struct landmarks *landmarks, const struct capture *capture, const struct frames *frames,
                      size_t unchanged, int64_t budget_ns);

/* The longest from `first` up to but without `end`, and the earliest of equals. There must be one. */
size_t landmarks_worst(const struct landmarks *landmarks, const struct frames *frames, size_t first,
                       size_t end);

/* The nearest spike after or before a frame, or SIZE_MAX. */
size_t landmarks_spike_beside(const struct landmarks *landmarks, size_t frame, bool goes_back);

/* Of up to 255 frames spread evenly over that range, the one of median length. */
size_t frames_typical(const struct frames *frames, size_t first, size_t end);

/* The same of the nearest frames that have detail, or SIZE_MAX if there are none. */
size_t landmarks_typical_near(const struct landmarks *landmarks, const struct frames *frames, size_t frame);
void landmarks_free(struct landmarks *landmarks);

#endif
