/* Names the zones that hold a frame's excess. docs/internals/why-method.md gives the rules and their
 * reasons. */
#ifndef JUDDER_ANALYSIS_WHY_ZONE_BLAME_H
#define JUDDER_ANALYSIS_WHY_ZONE_BLAME_H

#include "analysis/why/comparison.h"

void find_slow_zones(const struct comparison *comparison, uint32_t tracks, double least_ns,
                     culprit_array *culprits);

#endif
