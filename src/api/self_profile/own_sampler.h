/* Samples the own process into a feed. One lasting thread uses it, since the rings belong to that. */
#ifndef JUDDER_API_SELF_PROFILE_OWN_SAMPLER_H
#define JUDDER_API_SELF_PROFILE_OWN_SAMPLER_H

#include "api/self_profile/feed.h"

/* Zeroed, it is off. */
struct own_sampler {
    struct sampler_options options;
    struct sampler_reach reach;
    struct sampler *sampler; /* NULL: off */
    struct feed feed;
};

/* `origin_ns` is the start of the feed on CLOCK_MONOTONIC. */
int own_sampler_start(struct own_sampler *own, struct sampler_options options, struct timebase *timebase);
void own_sampler_set_paused(struct own_sampler *own, bool is_paused, int64_t time_ns);
void own_sampler_close(struct own_sampler *own);

#endif
