/* Names the zones that hold a frame's excess. docs/why.md gives the rules and their reasons. */
#ifndef JUDDER_ANALYSIS_ZONE_BLAME_H
#define JUDDER_ANALYSIS_ZONE_BLAME_H

#include "analysis/cause.h"
#include "analysis/ledger.h"

struct comparison {
    const struct paths *paths;
    const struct ledger *slow;
    const struct ledger *const *typical;
    size_t typical_count;
    int64_t typical_ns; /* their mean length */
    const bool *chosen; /* by track: where to look. NULL: on the frame's own thread. */
};

/* Adds the causes, largest first. */
void blame_zones(const struct comparison *comparison, cause_array *causes);

#endif
