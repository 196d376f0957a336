/* Settles which of a spike's possible causes are reported. */
#ifndef JUDDER_ANALYSIS_WHY_RANKING_H
#define JUDDER_ANALYSIS_WHY_RANKING_H

#include "analysis/why/why.h"

/* Gives a spike its possible causes, by stack and by zone. */
void find_causes(struct spike *spike, const struct comparison *comparison);

/* Drops the causes that too few samples bear out, even with those of other spikes. A spike that is left with
 * little gets what zones say of it, or else an unknown cause. */
void settle_causes(struct why *why);

#endif
