/* Gives a capture's events in the order of their times, holding only blocks that overlap each other. */
#ifndef JUDDER_CAPTURE_READ_EVENT_ORDER_H
#define JUDDER_CAPTURE_READ_EVENT_ORDER_H

#include "capture/read/reader.h"

/* The event's track exists in the capture. Its subject is as stored, and its text is valid UTF-8 or NULL. */
typedef void event_visitor(void *context, const struct event *event);

/* Visits at least the events that touch [start_ns, end_ns]; of those that start together, the longest first.
 * Spans that are still open last to the end of the capture, as unfinished. */
void capture_visit_notes(struct capture *capture, int64_t start_ns, int64_t end_ns, event_visitor *visit,
                         void *context);
void capture_visit_spans(struct capture *capture, int64_t start_ns, int64_t end_ns, event_visitor *visit,
                         void *context);

/* What those two are made of, for a caller that merges more. Zeroed but for the visitor, it is empty. */
struct event_queue {
    event_visitor *visit;
    void *context;
    ARRAY(struct waiting_event) heap;
    uint64_t pushed;
    struct block_contents contents;
};

/* Of events with equal times, the highest rank comes first, and then the one that was pushed first. */
void event_queue_push(struct event_queue *queue, const struct event *event, int64_t rank);

/* These two rank events by their durations. */
void event_queue_load(struct event_queue *queue, struct capture *capture, const struct block *block);
void event_queue_load_open_spans(struct event_queue *queue, const struct capture *capture);

void event_queue_visit_before(struct event_queue *queue, int64_t time_ns);
void event_queue_free(struct event_queue *queue);

void blocks_sort_by_time(block_array *blocks);

#endif
