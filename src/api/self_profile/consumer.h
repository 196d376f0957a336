/* The one thread that drains the own probe and sampler, and hands what they give to the active profiles. */
#ifndef JUDDER_API_SELF_PROFILE_CONSUMER_H
#define JUDDER_API_SELF_PROFILE_CONSUMER_H

#include "api/self_profile/profile.h"

/* The lock is over the consumer and all profiles. */
void consumer_lock(void);
void consumer_unlock(void);

/* Takes the lock too. One thread has entered at a time, though it gives up the lock while it waits. */
void consumer_enter(void);
void consumer_leave(void);

/* With the lock: */

/* NULL while no consumer runs. */
const profile_array *consumer_profiles(void);

/* The consumer's time for one on CLOCK_MONOTONIC. */
int64_t consumer_time_ns(int64_t monotonic_ns);

/* Returns when the profile is no longer active. */
void consumer_await_end(const struct judder_profile *profile);

/* Having entered: */

/* Returns a time after the call, up to which every profile has its share, and after which none has any. An
 * active profile may have run out of time meanwhile. */
int64_t consumer_catch_up(void);

/* The same, once all is being recorded that the settings need. consumer_narrow() must follow. */
int consumer_widen(const struct settings *settings, int64_t *time_ns);

/* Stops recording what no profile needs. */
void consumer_narrow(void);

/* Waits until all that the profile holds has its names. */
void consumer_await_names(struct judder_profile *profile);

/* The consumer serves it until profile_sink_stop(), then finishes and forgets it. */
void consumer_add(struct judder_profile *profile);

#endif
