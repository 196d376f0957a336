/* Names the zones that hold a frame's excess. docs/why.md gives the rules and their reasons. */
#ifndef JUDDER_ANALYSIS_ZONE_BLAME_H
#define JUDDER_ANALYSIS_ZONE_BLAME_H

#include "analysis/ledger.h"

/* Adds the causes, largest first. */
void blame_zones(const struct comparison *comparison, cause_array *causes);

#endif
