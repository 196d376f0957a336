/* The frames that a spike is compared with. */
#ifndef JUDDER_ANALYSIS_WHY_TYPICAL_FRAMES_H
#define JUDDER_ANALYSIS_WHY_TYPICAL_FRAMES_H

#include "analysis/frames/spikes.h"
#include "analysis/query/selection.h"

typedef ARRAY(size_t) number_array;

/* Frames that have their detail and may stand for typical ones. */
struct typical_pool {
    const struct selection *selection;
    const struct baseline *baseline;
    int64_t period_ns;    /* between samples, or 0 */
    number_array numbers; /* ascending */
};

/* For a pool whose first three fields are set. Takes frames within the budget if there are any, and whole
 * ones if there are any. */
void typical_pool_fill(struct typical_pool *pool, const interval_array *lossy);

/* The frame around which to seek typical ones. Neighbours share it, and so share the work. */
size_t typical_pool_anchor(const struct typical_pool *pool, size_t frame);

/* Samples are sparse, so they are compared with more frames: those of a like length from further around. */
void typical_frames_near(const struct typical_pool *pool, size_t anchor, number_array *typical,
                         number_array *sampled);

#endif
