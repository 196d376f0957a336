/* A zone of the category "gc" is a pause of a garbage collector, which stops every thread of its process. */
#ifndef JUDDER_ANALYSIS_GC_BLAME_H
#define JUDDER_ANALYSIS_GC_BLAME_H

#include "analysis/ledger.h"

/* Adds the cause, and takes its time from those that only stood still meanwhile. */
void blame_collections(const struct comparison *comparison, cause_array *causes);

/* Whether a thread with this stack waits while HotSpot stops all of them. */
bool awaits_safepoint(const struct paths *functions, uint32_t path);

#endif
