/* Samples the own process into a feed. One lasting thread uses it, since the rings belong to that. */
#ifndef JUDDER_PROFILE_OWN_SAMPLER_H
#define JUDDER_PROFILE_OWN_SAMPLER_H

#include "profile/feed.h"
#include "record/sampled.h"

/* Zeroed, it is off. */
struct own_sampler {
    struct sampler_options options;
    struct sampler_reach reach;
    struct sampler *sampler; /* NULL: off */
    struct sampled *sampled;
    struct feed feed;
};

/* `origin_ns` is the start of the feed on CLOCK_MONOTONIC. */
int own_sampler_start(struct own_sampler *own, struct sampler_options options, int64_t origin_ns);
void own_sampler_set_paused(struct own_sampler *own, bool is_paused, int64_t time_ns);

/* Turns the feed over. The last turn has all names, and only own_sampler_close() may follow it. */
int own_sampler_turn_over(struct own_sampler *own, int64_t limit_ns, bool is_last);
void own_sampler_close(struct own_sampler *own);

#endif
