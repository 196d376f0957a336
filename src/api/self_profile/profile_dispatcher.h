/* The consumer's work: keeps the probe and the sampler as the active profiles need them, and hands out what
 * they give. It knows nothing of threads or locks. */
#ifndef JUDDER_API_SELF_PROFILE_PROFILE_DISPATCHER_H
#define JUDDER_API_SELF_PROFILE_PROFILE_DISPATCHER_H

#include "api/self_profile/own_probe.h"
#include "api/self_profile/own_sampler.h"
#include "api/self_profile/profile.h"

/* Zeroed, and with its timebase started, it is ready. */
struct profile_dispatcher {
    struct timebase timebase;
    struct own_probe probe;
    struct own_sampler sampler;
    profile_array profiles;
    const struct settings *coming; /* what a caller is about to need */
    bool is_asked;                 /* to deliver all in the next round, which clears this */
    int failure;                   /* to serve `coming`, with its message */
    char *failure_message;
    int64_t delivered_ns, needed_ns;
};

/* One lasting thread runs the rounds. Returns how long to rest. */
int64_t profile_dispatcher_round(struct profile_dispatcher *dispatcher);

/* Opens the probe's gate as far as is needed now. */
void profile_dispatcher_set_gate(struct profile_dispatcher *dispatcher);

/* If not, the next round replaces it. */
bool profile_dispatcher_has_right_sampler(const struct profile_dispatcher *dispatcher);

#endif
