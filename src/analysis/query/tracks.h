/* Finds tracks by what users call them. */
#ifndef JUDDER_ANALYSIS_QUERY_TRACKS_H
#define JUDDER_ANALYSIS_QUERY_TRACKS_H

#include "capture/read/reader.h"

/* Sets `chosen[track]` for each track with that name or thread id. Fails, with a list, if there is none. */
int tracks_choose(const struct capture *capture, const char *name_or_tid, bool *chosen);

static inline const char *track_name(const struct capture *capture, uint32_t track)
{
    return capture_text(capture, capture->tracks.items[track].is.name);
}

#endif
