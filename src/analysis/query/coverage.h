/* How much of a selection a thinned capture has in detail. docs/reference/retention.md tells what such a
 * capture keeps. */
#ifndef JUDDER_ANALYSIS_QUERY_COVERAGE_H
#define JUDDER_ANALYSIS_QUERY_COVERAGE_H

#include "analysis/query/selection.h"

struct coverage {
    interval_array kept; /* of the selected time */
    int64_t kept_ns, left_out_ns;
    size_t frames, detailed_frames, averaged_frames; /* selected ones */
    int64_t totals_ns;                               /* up to when the run is summed */
};

/* The caller frees `kept`. */
struct coverage coverage_of(const struct selection *selection);

/* Sets the stretches that have detail, and returns whether any time has none. */
bool coverage_find_kept(const struct capture *capture, interval_array *kept);

/* Adds the time up to the capture's end that has none. */
void coverage_add_left_out(const struct capture *capture, interval_array *to);

/* The longest part of the frame that has detail; it may be empty. */
struct frame coverage_of_frame(const interval_array *kept, const struct frame *frame);

static inline bool frame_has_detail(const interval_array *kept, const struct frame *frame)
{
    size_t at = intervals_first_after(kept, frame->start_ns);
    return at < kept->count && kept->items[at].start_ns <= frame->start_ns &&
           kept->items[at].end_ns >= frame_end_ns(frame);
}

/* Whether it is the whole run of a thinned capture, for which that has totals. */
bool selection_has_totals(const struct selection *selection);

/* These two leave out the frames and the time that lack detail, or that the totals do not cover yet. */
void selection_keep_to_detail(struct selection *selection);
void selection_keep_to_totals(struct selection *selection);

#endif
