/* Makes one account of a frame's time out of the slices that several series give, so that each nanosecond of
 * a thread is assigned once: to a collector's pause, else to a wait for a lock, else to one of the
 * scheduler's waits, else to the samples. */
#ifndef JUDDER_ANALYSIS_WHY_FRAME_ACCOUNT_H
#define JUDDER_ANALYSIS_WHY_FRAME_ACCOUNT_H

#include "analysis/why/frame_profile.h"

void frame_account_settle(struct frame_profile *profile, const struct profile_paths *paths);

/* How much of the time from `start_ns` to `end_ns` the frame's pauses take. */
int64_t pauses_within(const struct pauses *pauses, int64_t start_ns, int64_t end_ns);

#endif
