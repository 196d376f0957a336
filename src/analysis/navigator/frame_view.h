/* Every zone, value and message of one frame, by track. */
#ifndef JUDDER_ANALYSIS_NAVIGATOR_FRAME_VIEW_H
#define JUDDER_ANALYSIS_NAVIGATOR_FRAME_VIEW_H

#include "analysis/frames/frames.h"
#include "judder-kit.h"

struct thread_view {
    struct judder_view_thread is;
    uint32_t track;
    ARRAY(struct judder_view_zone) zones;
    ARRAY(struct judder_view_value) values;
    ARRAY(struct judder_view_message) messages;
};

/* Zeroed, it is empty. */
struct frame_view {
    ARRAY(struct thread_view) threads;
    struct frame frame;
    uint64_t offset; /* up to which the capture had been read */
};

/* Of a value, or of a number that is attached to a zone. */
double note_number(const struct event *note);

/* Does nothing if the view is already that. */
void frame_view_show(struct frame_view *view, struct capture *capture, const struct frame *frame);
void frame_view_free(struct frame_view *view);

#endif
