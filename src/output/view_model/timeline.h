/* All that happened in a stretch of time, in no more detail than a screen shows and at a bounded cost. */
#ifndef JUDDER_PICTURE_SCENE_H
#define JUDDER_PICTURE_SCENE_H

#include "analysis/frames.h"
#include "picture/boxes.h"
#include "picture/lines.h"

/* Zones that were merged for earlier scenes of one capture. Zeroed, it is empty. */
struct tiles {
    struct intern numbers;
    ARRAY(struct tile) all;
    size_t bytes;
    uint32_t revision; /* of the capture */
};

struct scene_request {
    struct capture *capture;
    const struct frames *frames;
    struct tiles *tiles;
    struct interval window;
    size_t width, depth;
    const bool *chosen; /* by track, or NULL for all */
    const char *sought; /* or NULL */
};

/* Writes the members that docs/routes.md gives for `timeline`. */
void scene_write(const struct scene_request *request, struct json *json);
void tiles_free(struct tiles *tiles);

#endif
