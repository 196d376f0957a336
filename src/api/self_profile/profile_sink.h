/* Takes an active profile through its states, and copies its share of the feeds. Times are the consumer's,
 * and everything before them has been copied. */
#ifndef JUDDER_API_SELF_PROFILE_PROFILE_SINK_H
#define JUDDER_API_SELF_PROFILE_PROFILE_SINK_H

#include "api/self_profile/profile.h"

/* The capture goes on after what it holds. */
void profile_sink_open(struct judder_profile *profile, int64_t time_ns);

/* These two are for a recording and a paused profile. */
void profile_sink_pause(struct judder_profile *profile, int64_t time_ns);
void profile_sink_resume(struct judder_profile *profile, int64_t time_ns);

/* Ends the recording, though late names and samples still come. */
void profile_sink_stop(struct judder_profile *profile, int64_t time_ns);

/* `reach` is NULL for the probe's feed. */
void profile_sink_copy(struct judder_profile *profile, struct capture *feed,
                       const struct sampler_reach *reach);
void profile_sink_write(struct judder_profile *profile, int64_t time_ns);

/* After the first call, the second tells whether anything copied by then still lacks its name. */
void profile_sink_await_names(struct judder_profile *profile);
bool profile_sink_awaits_names(const struct judder_profile *profile);

/* The bits of the probe's gate that it needs now. */
uint64_t profile_sink_gate(const struct judder_profile *profile);

/* Forgets a feed that is about to close, or with profile_sink_close() all of them. */
void profile_sink_drop(struct judder_profile *profile, enum feed_kind kind);
void profile_sink_close(struct judder_profile *profile);

#endif
