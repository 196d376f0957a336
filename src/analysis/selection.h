/* A query applied to a capture: which frames, which time and which tracks a report covers. */
#ifndef JUDDER_ANALYSIS_SELECTION_H
#define JUDDER_ANALYSIS_SELECTION_H

#include "analysis/frames.h"
#include "analysis/intervals.h"

struct selection {
    struct capture *capture;
    const struct query *query;
    struct frames frames;
    ARRAY(size_t) numbers;  /* of the selected frames, ascending */
    interval_array windows; /* without a range of frames, also the time before the first and after the last */
    bool *chosen;           /* by track; NULL when the user chose none */
};

/* Frames are only found when `needs_frames` or the query says so, since that may take a pass over the zones.
 */
int selection_make(struct selection *selection, struct capture *capture, const struct query *query,
                   bool needs_frames);
void selection_free(struct selection *selection);

static inline const struct frame *selected_frame(const struct selection *selection, size_t position)
{
    return &selection->frames.all.items[selection->numbers.items[position]];
}

static inline bool selection_has_track(const struct selection *selection, uint32_t track)
{
    return !selection->chosen || selection->chosen[track];
}

/* The position of the longest selected frame, the earliest of equals; SIZE_MAX without frames. */
size_t selection_worst(const struct selection *selection);

/* The durations of the selected frames, ascending. */
void selection_sorted_durations(const struct selection *selection, i64_array *out);

/* Fails, naming the frames that there are, unless this one exists. */
int selection_check_frame(const struct selection *selection, uint64_t number);

#endif
