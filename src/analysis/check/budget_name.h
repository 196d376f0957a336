/* Finds the zone or function that a budget names. */
#ifndef JUDDER_ANALYSIS_CHECK_BUDGET_NAME_H
#define JUDDER_ANALYSIS_CHECK_BUDGET_NAME_H

#include "capture/read/reader.h"

/* Gives the number of its text. Outer scopes may be left out, as in `tick` for `game::World::tick`. */
int budget_find_name(struct capture *capture, const char *name, uint32_t *out);

#endif
