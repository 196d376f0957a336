/* Finds a slow frame's storms of allocations. docs/internals/why-method.md gives the rules. */
#ifndef JUDDER_ANALYSIS_WHY_ALLOC_BLAME_H
#define JUDDER_ANALYSIS_WHY_ALLOC_BLAME_H

#include "analysis/why/comparison.h"

/* Gives the causes that stacks found their allocations, and makes one cause of all that a storm accounts for.
 */
void blame_allocations(const struct comparison *comparison, const cause_array *by_zone, cause_array *causes);

#endif
