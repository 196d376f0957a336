/* What can be drawn as lines. Each function adds to lines whose width is set, and sets their range. */
#ifndef JUDDER_OUTPUT_VIEW_MODEL_PLOT_H
#define JUDDER_OUTPUT_VIEW_MODEL_PLOT_H

#include "analysis/query/selection.h"
#include "output/view_model/lines.h"

/* Those that the query names, or else all. */
void plot_values(struct lines *lines, const struct selection *selection);
int plot_heap(struct lines *lines, const struct selection *selection);

/* How long the zones that a query names were open. Zeroed, it is ready for one query, and then follows the
 * capture. */
struct zone_times {
    i64_array by_frame;
    frame_array frames; /* that those are of, where they are final */
    uint32_t revision;  /* of the capture */
};

void plot_zone(struct lines *lines, const struct selection *selection, struct zone_times *times);
void zone_times_free(struct zone_times *times);

/* How many frames of the new side, and perhaps of the old, lie in each of some bins of equal ratio. */
void plot_durations(struct lines *lines, const struct selection *selections, size_t count);

#endif
