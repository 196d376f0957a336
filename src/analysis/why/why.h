/* Finds the spikes, compares each with typical frames near it, and groups them by cause. */
#ifndef JUDDER_ANALYSIS_WHY_WHY_H
#define JUDDER_ANALYSIS_WHY_WHY_H

#include "analysis/frames/hang.h"
#include "analysis/frames/patterns.h"
#include "analysis/query/selection.h"
#include "analysis/why/comparison.h"
#include "analysis/why/pacing.h"

struct spike {
    size_t frame;
    size_t around; /* the frame near which typical ones are sought */
    int64_t duration_ns;
    int64_t typical_ns, threshold_ns; /* near this frame */
    int64_t pacing_ns; /* of its excess, spent waiting for the next beat after it had missed one */
    int64_t stolen_ns; /* the most that a hypervisor can have withheld from a processor meanwhile */
    struct frame seen; /* the part that is explained: less where the rest has no detail, and nothing if it all
                          lacks it */
    struct beats beats;
    bool lacks_detail, lacks_events, has_stall;
    bool is_in_pattern;  /* and need not stand out from its neighbours */
    cause_array causes;  /* largest first; none for a frame that is no longer than typical ones */
    cause_array by_zone; /* what zones alone say, until the causes are settled */
};

/* The spikes that have one main cause. */
struct spike_group {
    const struct spike *example;        /* the worst in which that is as plain as in any */
    const struct cause *cause;          /* of the example */
    ARRAY(const struct spike *) spikes; /* worst first */
    ARRAY(size_t) frames;               /* ascending */
    int64_t excess_ns;
    int64_t unseen_ns; /* of their time, which has no detail */
    struct rhythm rhythm;
    size_t spikes_on_beat, missed_beats; /* of those that ended on a later beat */
    size_t sure_beats;                   /* how many of them cannot have done so by chance */

    bool is_start_up;
};

struct why {
    struct profile_paths paths;
    link_array links;
    int64_t typical_ns, threshold_ns;
    ARRAY(struct spike) spikes;       /* worst first */
    ARRAY(struct spike_group) groups; /* largest first, by excess and unseen time, but for start-up */
    level_change_array level_changes;
    ARRAY(struct spike) slow_levels; /* for each change, its slow frame held against the other side */
    bool has_hang;
    struct hang hang_is;
    struct spike hang;
};

int why_compute(struct why *why, const struct selection *selection);
void why_free(struct why *why);

static inline int64_t spike_start_ns(const struct selection *selection, const struct spike *spike)
{
    return spike->frame < selection->frames.all.count ? selection->frames.all.items[spike->frame].start_ns
                                                      : spike->seen.start_ns;
}

/* Whether its frames ended on a later beat, as under vsync, too often for chance. */
static inline bool group_keeps_beat(const struct spike_group *group)
{
    return group->spikes_on_beat >= 3 && 3 * group->sure_beats >= group->spikes_on_beat &&
           10 * group->spikes_on_beat >= 9 * group->spikes.count;
}

static inline const struct link *cause_link(const struct why *why, const struct cause *cause, size_t position)
{
    return &why->links.items[cause->first_link + position];
}

/* The one that was really working or sleeping. */
static inline const struct culprit *cause_last_culprit(const struct why *why, const struct cause *cause)
{
    return cause->link_count ? &cause_link(why, cause, cause->link_count - 1)->culprit : &cause->culprit;
}

#endif
