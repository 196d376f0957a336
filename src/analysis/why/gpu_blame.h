/* Tells whether the GPU's work was behind a wait in a graphics call, where that work was measured. */
#ifndef JUDDER_ANALYSIS_WHY_GPU_BLAME_H
#define JUDDER_ANALYSIS_WHY_GPU_BLAME_H

#include "analysis/why/comparison.h"

/* Gives the cause a link to the pass that grew, and returns whether it did. */
bool follow_gpu(const struct comparison *comparison, const struct slice *longest, struct cause *cause);

#endif
