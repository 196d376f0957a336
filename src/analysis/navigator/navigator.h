/* Steps through the frames of a capture that may be growing. judder-navigator.h states the rules. */
#ifndef JUDDER_ANALYSIS_NAVIGATOR_NAVIGATOR_H
#define JUDDER_ANALYSIS_NAVIGATOR_NAVIGATOR_H

#include "analysis/navigator/landmarks.h"

/* Zeroed but for the capture, it is ready for navigator_set_query(). */
struct navigator {
    struct capture *capture;
    const struct query *query;
    struct frames frames;
    struct landmarks landmarks;
    bool is_manual;
    size_t index;
    struct frame held;    /* in manual mode: the frame to stay with when numbers change */
    uint64_t seen_offset; /* in the capture, when the frames were last updated */
    char *lack;           /* why there are no such frames yet, or NULL */
};

/* Both functions decode the zones of at most `byte_limit` bytes, and leave the rest to later updates. */

/* Borrows the query. A failure changes nothing. What a growing capture merely lacks so far is no failure. */
int navigator_set_query(struct navigator *navigator, const struct query *query, uint64_t byte_limit);

/* Takes in at most `block_limit` blocks. Returns how many, which is 0 while the frames have a backlog. */
int navigator_update(struct navigator *navigator, int block_limit, uint64_t byte_limit);

void navigator_pause(struct navigator *navigator);
void navigator_resume(struct navigator *navigator);
void navigator_next(struct navigator *navigator);
void navigator_previous(struct navigator *navigator);
void navigator_go(struct navigator *navigator, size_t index);
void navigator_go_to_worst(struct navigator *navigator);
void navigator_next_spike(struct navigator *navigator);
void navigator_previous_spike(struct navigator *navigator);

/* SIZE_MAX without frames, as is the index. */
size_t navigator_worst(const struct navigator *navigator);

/* NULL without frames. */
static inline const struct frame *navigator_frame(const struct navigator *navigator)
{
    return navigator->frames.all.count ? &navigator->frames.all.items[navigator->index] : NULL;
}

static inline bool navigator_has_detail(const struct navigator *navigator, size_t index)
{
    return index < navigator->frames.all.count &&
           frame_has_detail(&navigator->landmarks.kept, &navigator->frames.all.items[index]);
}

static inline bool navigator_has_some_detail(const struct navigator *navigator, size_t index)
{
    const struct frame *frame = &navigator->frames.all.items[index];
    return intervals_touch(&navigator->landmarks.kept, frame->start_ns, frame_end_ns(frame));
}

void navigator_free(struct navigator *navigator);

#endif
