/* Attaches to the probe of the own process, as `judder record -p` does to another's. One thread uses it. */
#ifndef JUDDER_API_SELF_PROFILE_OWN_PROBE_H
#define JUDDER_API_SELF_PROFILE_OWN_PROBE_H

#include "api/self_profile/feed.h"
#include "record/sources/probe/arena_host.h"

/* Zeroed, it is detached. */
struct own_probe {
    struct arena_host host;
    struct sampler *namer; /* of the types of blocks */
    struct feed feed;      /* without a drain: detached */
};

/* When it returns, no thread's next event can be missed. */
int own_probe_attach(struct own_probe *probe, struct timebase *timebase);

/* Any thread may call these two. */
void own_probe_set_gate(struct own_probe *probe, uint64_t wanted);
bool own_probe_is_paused(const struct own_probe *probe);

void own_probe_detach(struct own_probe *probe);

/* After fork: lets go of what would keep the parent's probe locked. */
void own_probe_abandon(struct own_probe *probe);

#endif
