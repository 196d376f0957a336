/* A query applied to a capture: which frames, which time and which tracks a report covers. */
#ifndef JUDDER_ANALYSIS_QUERY_SELECTION_H
#define JUDDER_ANALYSIS_QUERY_SELECTION_H

#include "analysis/frames/frames.h"
#include "base/intervals.h"

/* What the figures of a report stand for, where the capture is thinned. */
enum covered {
    COVERS_KEPT,
    COVERS_FRAMES, /* all of them */
    COVERS_TOTALS, /* of the whole run */
};

struct selection {
    struct capture *capture;
    const struct query *query;
    struct frames frames;
    bool has_found_frames;
    ARRAY(size_t) numbers; /* of the selected frames, ascending */
    interval_array
        windows; /* unless the user picked frames, also the time before the first and after the last */
    interval_array trimmed; /* known once the frames are */
    interval_array kept;    /* the time that has detail */
    bool is_thinned;        /* some has none */
    struct map categories;  /* their texts; empty when the user chose none */
    bool *chosen;           /* by track; NULL when the user chose none */
};

/* Frames are only found when `needs_frames` or the query says so, since that may take a pass over the zones.
 */
int selection_make(struct selection *selection, struct capture *capture, const struct query *query,
                   bool needs_frames);

/* For one that was made without them. */
int selection_find_frames(struct selection *selection);

/* Leaves out the time that no selected frame covers. */
void selection_keep_to_frames(struct selection *selection);
void selection_free(struct selection *selection);

static inline const struct frame *selected_frame(const struct selection *selection, size_t position)
{
    return &selection->frames.all.items[selection->numbers.items[position]];
}

/* Whether the frame is only there to keep the numbers of the others. */
static inline bool selection_lacks_frame(const struct selection *selection, const struct frame *frame)
{
    return intervals_overlap(&selection->trimmed, frame->start_ns,
                             MAX(frame_end_ns(frame), frame->start_ns + 1));
}

static inline bool selection_has_track(const struct selection *selection, uint32_t track)
{
    return !selection->chosen || selection->chosen[track];
}

static inline bool selection_has_category(const struct selection *selection, uint32_t category)
{
    return !selection->categories.count || map_get(&selection->categories, category);
}

/* Follows --path one level down. Its names are parted by "/", ";" or ">", which a name may hold too. Returns
 * what is left of `text` after `name`, which is empty at the path's end, or NULL if it goes elsewhere. */
const char *path_text_after(const char *text, const char *name);

/* The position of the longest selected frame, the earliest of equals; SIZE_MAX without frames. */
size_t selection_worst(const struct selection *selection);

/* The durations of the selected frames, ascending. */
void selection_sorted_durations(const struct selection *selection, i64_array *out);

/* Fails, naming the frames that there are, unless this one exists. */
int selection_check_frame(const struct selection *selection, uint64_t number);

#endif
