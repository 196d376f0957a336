/* Settles which of a spike's possible causes are reported. */
#ifndef JUDDER_ANALYSIS_VERDICTS_H
#define JUDDER_ANALYSIS_VERDICTS_H

#include "analysis/why.h"

/* Takes out of `causes` a wait that only filled the time to the next beat of a missed rhythm, and returns how
 * long that was. */
int64_t remove_pacing_wait(cause_array *causes, const struct comparison *comparison);

/* Drops the causes that too few samples bear out, even with those of other spikes. A spike that is left with
 * little gets what zones say of it, or else an unknown cause. */
void settle_causes(struct why *why);

#endif
