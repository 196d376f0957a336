/* Follows a cause through the threads that it waited for, to the one that was really working or sleeping. */
#ifndef JUDDER_ANALYSIS_WHY_WAITS_FOR_H
#define JUDDER_ANALYSIS_WHY_WAITS_FOR_H

#include "analysis/why/comparison.h"
#include "analysis/why/slice_sums.h"

/* `waited` is the time of the cause, whose culprit is filled in. */
void follow_waits(const struct comparison *comparison, const struct slice_sums *waited, struct cause *cause);

/* The same for a cause that only zones tell of. */
void follow_zone(const struct comparison *comparison, struct cause *cause);

#endif
