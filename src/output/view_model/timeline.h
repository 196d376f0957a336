/* All that happened in a stretch of time, in no more detail than a screen shows and at a bounded cost. */
#ifndef JUDDER_OUTPUT_VIEW_MODEL_TIMELINE_H
#define JUDDER_OUTPUT_VIEW_MODEL_TIMELINE_H

#include "analysis/frames/frames.h"
#include "output/view_model/boxes.h"
#include "output/view_model/lines.h"

/* Zones that were merged for earlier timelines of one capture. Zeroed, it is empty. */
struct tiles {
    struct intern numbers;
    ARRAY(struct tile) all;
    size_t bytes;
    uint32_t revision; /* of the capture */
};

struct timeline_request {
    struct capture *capture;
    const struct frames *frames;
    struct tiles *tiles;
    struct interval window;
    size_t width, depth;
    const bool *chosen; /* by track, or NULL for all */
    const char *sought; /* or NULL */
};

/* Writes the members that docs/internals/routes.md gives for `timeline`. */
void timeline_write(const struct timeline_request *request, struct json *json);
void tiles_free(struct tiles *tiles);

#endif
