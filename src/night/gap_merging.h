/* What a compacted file keeps of the gaps. */
#ifndef JUDDER_NIGHT_GAP_MERGING_H
#define JUDDER_NIGHT_GAP_MERGING_H

#include "analysis/intervals.h"
#include "night/outlet.h"

/* Adds the times at which frames begin or cease to count. */
void gaps_add_breaks(const event_array *gaps, interval_array *to);

/* Between two kept stretches, all losses of one kind and track become one. What has become void is left out.
 */
void gaps_write_merged(const event_array *gaps, const interval_array *kept, struct outlet *outlet);

#endif
