/* Finds what another thread was doing while a frame's thread waited for it. */
#ifndef JUDDER_ANALYSIS_BEHIND_H
#define JUDDER_ANALYSIS_BEHIND_H

#include "analysis/piece_sums.h"

/* `waited` is the time of the cause, whose culprit is filled in. */
void find_behind(const struct comparison *comparison, const struct piece_sums *waited, struct cause *cause);

#endif
