/* Tells which causes a shortage of the whole machine accounts for: steal time, or memory pressure. */
#ifndef JUDDER_ANALYSIS_WHY_SHORTAGES_H
#define JUDDER_ANALYSIS_WHY_SHORTAGES_H

#include "analysis/why/why.h"

void blame_shortages(struct why *why);

#endif
