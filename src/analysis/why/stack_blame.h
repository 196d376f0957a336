/* Names the functions that hold a frame's excess, and the way in which each was slow. */
#ifndef JUDDER_ANALYSIS_WHY_STACK_BLAME_H
#define JUDDER_ANALYSIS_WHY_STACK_BLAME_H

#include "analysis/why/comparison.h"

/* Adds the causes, largest first. `by_zone` are those that zones alone gave, which tell each one's zone. */
void blame_stacks(const struct comparison *comparison, const cause_array *by_zone, cause_array *causes);

#endif
