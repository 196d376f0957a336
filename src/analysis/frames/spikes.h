/* Tells spikes from the frames around them. docs/concepts/spikes-and-causes.md gives the rule and its
 * reasons. */
#ifndef JUDDER_ANALYSIS_FRAMES_SPIKES_H
#define JUDDER_ANALYSIS_FRAMES_SPIKES_H

#include "analysis/frames/frames.h"

/* What is normal around each frame. */
struct baseline {
    const struct frames *frames;
    int64_t *levels_ns; /* by frame: the median of its neighbourhood */
    bool *in_pattern;   /* by frame, or NULL; see patterns.h */
};

static inline bool baseline_is_in_pattern(const struct baseline *baseline, size_t frame)
{
    return baseline->in_pattern && baseline->in_pattern[frame];
}

void baseline_compute(struct baseline *baseline, const struct frames *frames);
void baseline_free(struct baseline *baseline);

/* What a frame must exceed among steady frames of this length. */
int64_t spike_threshold_at_level(int64_t level_ns);

static inline int64_t spike_rule_apply(struct spike_rule rule, int64_t threshold_ns)
{
    return MIN(MAX(threshold_ns, rule.least_ns), rule.deadline_ns ?: INT64_MAX);
}

/* Half of a server's requests may be stalls. */
static inline unsigned spike_rule_level_percentile(struct spike_rule rule)
{
    return rule.stall_ns ? 25 : 50;
}

/* What this frame must exceed, given the level and the noise around it. */
int64_t baseline_threshold(const struct baseline *baseline, size_t frame);

bool baseline_is_spike(const struct baseline *baseline, size_t frame);

/* Where frames become lastingly slower or faster, by as much as would make a spike. */
struct level_change {
    size_t frame;
    int64_t from_ns, to_ns;
    size_t slow_frame, fast_frame; /* an ordinary one of the slow side, and one well inside the other */
};
typedef ARRAY(struct level_change) level_change_array;

void baseline_find_changes(const struct baseline *baseline, size_t first, size_t last,
                           level_change_array *changes);

#endif
