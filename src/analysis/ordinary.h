/* The frames that a spike is compared with. */
#ifndef JUDDER_ANALYSIS_ORDINARY_H
#define JUDDER_ANALYSIS_ORDINARY_H

#include "analysis/selection.h"
#include "analysis/spikes.h"

enum {
    NEARBY_FRAMES = 31,
    TYPICAL_FRAMES = 15, /* the middle ones of those, by length */
    /* Samples are sparse, so they are compared with more frames: those of a like length from further around.
     */
    FURTHER_FRAMES = 255,
    SAMPLED_FRAMES = 120,
};

/* Frames that have their detail and may stand for typical ones. */
struct ordinary {
    const struct selection *selection;
    const struct frame *frames;
    ARRAY(size_t) numbers; /* ascending */
};

struct typical_frames {
    size_t numbers[FURTHER_FRAMES], count;
};

/* Takes frames within the budget if there are any, and whole ones if there are any. */
void ordinary_find(struct ordinary *ordinary, const struct selection *selection,
                   const struct baseline *baseline, const interval_array *lossy);
struct typical_frames ordinary_typical_near(struct ordinary *ordinary, size_t frame);
struct typical_frames ordinary_alike_near(const struct ordinary *ordinary, size_t frame,
                                          const struct typical_frames *typical);

#endif
