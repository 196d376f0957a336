/* Puts the spikes that have one cause together. docs/internals/why-method.md gives the rules. */
#ifndef JUDDER_ANALYSIS_WHY_GROUPS_H
#define JUDDER_ANALYSIS_WHY_GROUPS_H

#include "analysis/why/why.h"

/* For spikes that are in order, the worst first. */
void group_spikes(struct why *why, const struct frames *frames);

#endif
