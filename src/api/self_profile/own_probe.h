/* Attaches to the probe of the own process, as `judder record -p` does to another's. One thread uses it. */
#ifndef JUDDER_PROFILE_OWN_PROBE_H
#define JUDDER_PROFILE_OWN_PROBE_H

#include "profile/feed.h"
#include "record/arena_host.h"
#include "record/drain.h"

/* Zeroed, it is detached. */
struct own_probe {
    struct arena_host host;
    struct drain *drain;   /* NULL: detached */
    struct sampler *namer; /* of the types of blocks */
    struct sampled *named;
    struct feed feed;
};

/* When it returns, no thread's next event can be missed. */
int own_probe_attach(struct own_probe *probe, struct timebase *timebase);

/* Follows a round of the drain. */
int own_probe_turn_over(struct own_probe *probe, int64_t limit_ns);

/* Any thread may call these two. */
void own_probe_set_gate(struct own_probe *probe, uint64_t wanted);
bool own_probe_is_paused(const struct own_probe *probe);

void own_probe_detach(struct own_probe *probe);

/* After fork: lets go of what would keep the parent's probe locked. */
void own_probe_abandon(struct own_probe *probe);

#endif
