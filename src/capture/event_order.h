/* Gives a capture's notes or spans in the order of their times, holding only blocks that overlap each other.
 */
#ifndef JUDDER_CAPTURE_EVENT_ORDER_H
#define JUDDER_CAPTURE_EVENT_ORDER_H

#include "capture/reader.h"

/* The event's track exists in the capture. Its subject is as stored, and its text is valid UTF-8 or NULL. */
typedef void event_visitor(void *context, const struct event *event);

/* Visits at least the events that touch [start_ns, end_ns]; of those that start together, the longest first.
 * Spans that are still open last to the end of the capture, as unfinished. */
void capture_visit_notes(struct capture *capture, int64_t start_ns, int64_t end_ns, event_visitor *visit,
                         void *context);
void capture_visit_spans(struct capture *capture, int64_t start_ns, int64_t end_ns, event_visitor *visit,
                         void *context);

#endif
