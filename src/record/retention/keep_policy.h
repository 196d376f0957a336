/* Follows the frames as they come, and says which times deserve their detail. docs/night.md gives the rules.
 */
#ifndef JUDDER_NIGHT_JUDGE_H
#define JUDDER_NIGHT_JUDGE_H

#include "analysis/frames.h"
#include "night/wishes.h"

/* Zeroed but for the first three, it is ready. */
struct judge {
    const struct capture *known;
    int64_t slow_ns; /* 0: whatever stands out from the frames before it */
    int64_t save_ns;
    wish_array wishes;               /* the caller empties these two */
    event_array hangs;               /* EVENT_FRAME_OPEN, for zones that are taking long */
    int64_t settled_ns;              /* wishes will rarely reach back before this */
    ARRAY(struct judged_loop) loops; /* the leader first: the default among those that run */
    size_t latest_loop;
    struct wish saved; /* the latest, which goes on for a few frames */
    ARRAY(struct open_frame) open_calls;
    ARRAY(struct frame_break) breaks;
};

/* Takes a mark or a gap. Of one round, the gaps come first. */
void judge_take(struct judge *judge, const struct event *event);

/* Looks at the frames that have not ended. */
void judge_end_round(struct judge *judge, int64_t now_ns, bool is_last);
void judge_free(struct judge *judge);

#endif
