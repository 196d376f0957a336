/* Finds what was behind a wait in a graphics call: the driver's compiler, or the GPU's work. */
#ifndef JUDDER_ANALYSIS_WHY_GPU_BLAME_H
#define JUDDER_ANALYSIS_WHY_GPU_BLAME_H

#include "analysis/why/comparison.h"
#include "analysis/why/slice_sums.h"

/* Gives the cause a link to the thread that compiled or to the pass that grew, and returns whether it did. */
bool follow_gpu(const struct comparison *comparison, const struct slice_sums *waited, struct cause *cause);

#endif
