/* The loops that the default frames leave aside: the same marks on other threads, as after a restart. */
#ifndef JUDDER_ANALYSIS_FRAMES_OTHER_LOOPS_H
#define JUDDER_ANALYSIS_FRAMES_OTHER_LOOPS_H

#include "analysis/frames/hang.h"

struct other_loop {
    uint32_t track;
    size_t frames, spikes; /* in the selected time */
    int64_t worst_ns;
    struct hang hang;
};

typedef ARRAY(struct other_loop) other_loop_array;

/* Those that are stuck come first, and then those with the worst frames. There are none if the user chose a
 * thread for the frames, or chose among them. */
void other_loops_find(const struct selection *selection, other_loop_array *loops);

#endif
