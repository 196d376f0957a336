/* The consumer's work: keeps the probe and the sampler as the active profiles need them, and hands out what
 * they give. It knows nothing of threads or locks. */
#ifndef JUDDER_PROFILE_HUB_H
#define JUDDER_PROFILE_HUB_H

#include "profile/own_probe.h"
#include "profile/own_sampler.h"
#include "profile/profile.h"

/* Zeroed, and with its timebase started, it is ready. */
struct hub {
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
int64_t hub_round(struct hub *hub);

/* Opens the probe's gate as far as is needed now. */
void hub_set_gate(struct hub *hub);

/* If not, the next round replaces it. */
bool hub_has_right_sampler(const struct hub *hub);

#endif
