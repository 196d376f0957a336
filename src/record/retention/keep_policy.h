/* Follows the frames as they come, and says which times deserve their detail. docs/reference/retention.md
 * gives the rules. */
#ifndef JUDDER_RECORD_RETENTION_KEEP_POLICY_H
#define JUDDER_RECORD_RETENTION_KEEP_POLICY_H

#include "analysis/frames/frames.h"
#include "record/retention/keep_ranges.h"
#include "record/retention/keep_requests.h"

/* Zeroed but for the first three, it is ready. */
struct keep_policy {
    const struct capture *known;
    int64_t slow_ns; /* 0: whatever stands out from the frames before it */
    int64_t save_ns;
    keep_range_array ranges;           /* the caller empties these two */
    event_array hangs;                 /* EVENT_FRAME_OPEN, for zones that are taking long */
    int64_t settled_ns;                /* ranges will rarely reach back before this */
    ARRAY(struct followed_loop) loops; /* the leader first: the default among those that run */
    size_t latest_loop;
    struct keep_range saved; /* the latest, which goes on for a few frames */
    ARRAY(struct open_frame) open_calls;
    ARRAY(struct frame_break) breaks;
    struct keep_requests requests;
};

/* Takes a mark or a gap. Of one round, the gaps come first. */
void keep_policy_take(struct keep_policy *policy, const struct event *event);

/* For the turns of a found loop, before they come. */
void keep_policy_set_rule(struct keep_policy *policy, uint32_t name, struct spike_rule rule);

/* Looks at the frames that have not ended. */
void keep_policy_end_round(struct keep_policy *policy, int64_t now_ns, bool is_last);
void keep_policy_free(struct keep_policy *policy);

#endif
