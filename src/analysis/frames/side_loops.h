/* How the found loops fared whose turns are not the frames, such as that of audio beside that of rendering.
 */
#ifndef JUDDER_ANALYSIS_FRAMES_SIDE_LOOPS_H
#define JUDDER_ANALYSIS_FRAMES_SIDE_LOOPS_H

#include "analysis/query/selection.h"

struct side_loop {
    char *name;
    int64_t period_ns, typical_ns, worst_ns;
    size_t frames, spikes, misses; /* in the selected time */
    int64_t hang_ns;
    bool is_notable; /* it is not housekeeping, or a pool that works for the frames */
};

typedef ARRAY(struct side_loop) side_loop_array;

/* The weightiest come first. There are none if the user chose among the frames. */
void side_loops_find(const struct selection *selection, side_loop_array *loops);
void side_loops_free(side_loop_array *loops);

#endif
