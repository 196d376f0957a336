#include "analysis/frames.h"

#include "analysis/tracks.h"
#include "base/error.h"

#include <errno.h>

int frames_find(struct frames *frames, struct capture *capture, const struct query *query)
{
    *frames = (struct frames){0};
    bool wants_zones = query->frame_zone || query->frame_depth || query->lockstep;
    bool wants_marks = query->frame_name || query->has_frame_source;
    if (wants_zones && wants_marks)
        return fail(-EINVAL, "frames come from zones (--frame-zone, --frame-depth, --lockstep) or from marks "
                             "(--frame-name, --frame-source), not both");

    int rc = 0;
    bool *chosen = query->frame_thread ? memory_zeroed(capture->tracks.count, sizeof *chosen) : NULL;
    if (chosen && !strcmp(query->frame_thread, "all"))
        memset(chosen, true, capture->tracks.count);
    else if (chosen)
        rc = tracks_choose(capture, query->frame_thread, chosen);
    if (rc >= 0 && !wants_zones && (wants_marks || capture->marks.count))
        rc = frames_from_marks(frames, capture, query, chosen);
    else if (rc >= 0)
        rc = frames_from_zones(frames, capture, query, chosen);
    free(chosen);
    return rc;
}

void frames_free(struct frames *frames)
{
    array_free(&frames->all);
    free(frames->origin);
    frames->origin = NULL;
}
