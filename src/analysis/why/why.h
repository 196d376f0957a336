/* Finds the spikes, compares each with typical frames near it, and groups them by cause. */
#ifndef JUDDER_ANALYSIS_WHY_H
#define JUDDER_ANALYSIS_WHY_H

#include "analysis/hang.h"
#include "analysis/ledger.h"
#include "analysis/selection.h"
#include "analysis/spikes.h"

struct spike {
    size_t frame;
    size_t around; /* the frame near which typical ones are sought */
    int64_t duration_ns;
    int64_t typical_ns, threshold_ns; /* near this frame */
    int64_t pacing_ns; /* of its excess, spent waiting for the next beat after it had missed one */
    struct frame seen; /* the part that is explained: less where the rest has no detail, and nothing if it all
                          lacks it */
    bool lacks_detail, lacks_events, has_stall;
    cause_array causes;  /* largest first; none for a frame that is no longer than typical ones */
    cause_array by_zone; /* what zones alone say, until the causes are settled */
};

/* The spikes whose main causes have one kind and name. */
struct spike_group {
    const struct culprit *culprit;      /* of the worst */
    ARRAY(const struct spike *) spikes; /* worst first */
    int64_t excess_ns;
    int64_t unseen_ns; /* of their time, which has no detail */
};

struct why {
    struct ledger_paths paths;
    int64_t typical_ns, threshold_ns;
    ARRAY(struct spike) spikes;       /* worst first */
    ARRAY(struct spike_group) groups; /* largest first, by excess and unseen time */
    level_change_array level_changes;
    ARRAY(struct spike) slow_levels; /* for each change, its slow frame held against the other side */
    bool has_hang;
    struct hang hang_is;
    struct spike hang;
};

int why_compute(struct why *why, const struct selection *selection);
void why_free(struct why *why);

#endif
