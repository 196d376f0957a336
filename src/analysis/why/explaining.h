/* Reads what spikes and their typical frames did, a bounded batch at a time, and finds the spikes' causes. */
#ifndef JUDDER_ANALYSIS_WHY_EXPLAINING_H
#define JUDDER_ANALYSIS_WHY_EXPLAINING_H

#include "analysis/why/typical_frames.h"
#include "analysis/why/why.h"

void explain_spikes(struct why *why, const struct typical_pool *pool);

#endif
