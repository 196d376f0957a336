/* Tells whether stops of its own process spoil a frame, where the frames of several processes mingle. */
#ifndef JUDDER_ANALYSIS_FRAMES_FRAME_STOPS_H
#define JUDDER_ANALYSIS_FRAMES_FRAME_STOPS_H

#include "analysis/frames/frames.h"
#include "base/intervals.h"

struct frame_stops {
    size_t count;
    struct map numbers; /* by process: its position in `times`, plus 1 */
    ARRAY(interval_array) times;
};

/* A lesser share cannot make a spike of a typical frame, and must not hide one that has other causes. */
static inline bool stop_spoils_frame(int64_t stopped_ns, int64_t frame_ns)
{
    return stopped_ns > 0 && stopped_ns >= frame_ns / 4;
}

/* The same for merged stops. */
bool stops_spoil_frame(const interval_array *stops, int64_t start_ns, int64_t end_ns);

struct frame_stops frame_stops_of(const struct capture *capture);

/* A frame without a track holds the stops of every process. */
bool frame_stops_hit(const struct frame_stops *stops, const struct capture *capture,
                     const struct frame *frame);
void frame_stops_free(struct frame_stops *stops);

#endif
