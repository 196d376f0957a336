/* Takes an active profile through its states, and copies its share of the feeds. Times are the consumer's,
 * and everything before them has been copied. */
#ifndef JUDDER_PROFILE_TAP_H
#define JUDDER_PROFILE_TAP_H

#include "profile/profile.h"

/* The capture goes on after what it holds. */
void tap_open(struct judder_profile *profile, int64_t time_ns);

/* These two are for a recording and a paused profile. */
void tap_pause(struct judder_profile *profile, int64_t time_ns);
void tap_resume(struct judder_profile *profile, int64_t time_ns);

/* Ends the recording, though late names and samples still come. */
void tap_stop(struct judder_profile *profile, int64_t time_ns);

/* `reach` is NULL for the probe's feed. */
void tap_copy(struct judder_profile *profile, struct capture *feed, const struct sampler_reach *reach);
void tap_write(struct judder_profile *profile, int64_t time_ns);

/* After the first call, the second tells whether anything copied by then still lacks its name. */
void tap_await_names(struct judder_profile *profile);
bool tap_awaits_names(const struct judder_profile *profile);

/* The bits of the probe's gate that it needs now. */
uint64_t tap_gate(const struct judder_profile *profile);

/* Forgets a feed that is about to close, or with tap_close() all of them. */
void tap_drop(struct judder_profile *profile, enum feed_kind kind);
void tap_close(struct judder_profile *profile);

#endif
