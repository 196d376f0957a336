#include "capture/read/event_order.h"

#include "base/text.h"
#include "capture/codec/records.h"

struct waiting_event {
    struct event event;
    int64_t rank;
    uint64_t position;
};

static bool comes_before(const struct waiting_event *a, const struct waiting_event *b)
{
    if (a->event.time_ns != b->event.time_ns)
        return a->event.time_ns < b->event.time_ns;
    return a->rank != b->rank ? a->rank > b->rank : a->position < b->position;
}

void event_queue_push(struct event_queue *queue, const struct event *event, int64_t rank)
{
    struct waiting_event waiting = {*event, rank, queue->pushed++};
    size_t at = queue->heap.count;
    array_push(&queue->heap, waiting);
    struct waiting_event *heap = queue->heap.items;
    for (; at && comes_before(&waiting, &heap[(at - 1) / 2]); at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    heap[at] = waiting;
}

static struct event pop(struct event_queue *queue)
{
    struct waiting_event *heap = queue->heap.items;
    struct event first = heap[0].event;
    size_t at = 0, count = --queue->heap.count;
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && comes_before(&heap[child + 1], &heap[child]);
        if (!comes_before(&heap[child], &heap[count]))
            break;
        heap[at] = heap[child];
    }
    heap[at] = heap[count];
    return first;
}

void event_queue_load(struct event_queue *queue, struct capture *capture, const struct block *block)
{
    if (!capture_load(capture, block, &queue->contents))
        return;
    struct cursor records = cursor_over(&queue->contents.columns[0]);
    for (int64_t previous_ns = 0; records.left;) {
        struct event event;
        record_get_event(&records, &event, &previous_ns);
        if (records.broken)
            break;
        if (event.track >= capture->tracks.count)
            event.track = 0;
        event.text = event.text_bytes ? text_from_bytes(event.text, event.text_bytes) : NULL;
        event_queue_push(queue, &event, event.duration_ns);
    }
    capture->damaged_blocks += records.broken;
}

void event_queue_load_open_spans(struct event_queue *queue, const struct capture *capture)
{
    array_each (open, &capture->open_spans) {
        struct event span = *open;
        span.duration_ns = MAX(capture->duration_ns - span.time_ns, 0);
        if (span.track)
            event_queue_push(queue, &span, span.duration_ns);
    }
}

void event_queue_visit_before(struct event_queue *queue, int64_t time_ns)
{
    while (queue->heap.count && queue->heap.items[0].event.time_ns < time_ns) {
        struct event event = pop(queue);
        queue->visit(queue->context, &event);
        free((char *)event.text);
    }
}

void event_queue_free(struct event_queue *queue)
{
    array_each (waiting, &queue->heap)
        free((char *)waiting->event.text);
    array_free(&queue->heap);
    block_contents_free(&queue->contents);
}

static int by_first_time(const void *first, const void *second)
{
    const struct block *a = first, *b = second;
    return a->first_ns != b->first_ns ? COMPARE(a->first_ns, b->first_ns) : COMPARE(a->offset, b->offset);
}

void blocks_sort_by_time(block_array *blocks)
{
    array_sort(blocks, by_first_time);
}

static void visit_in_order(struct event_queue *queue, struct capture *capture, block_array *blocks,
                           int64_t start_ns, int64_t end_ns)
{
    blocks_sort_by_time(blocks);
    array_each (block, blocks) {
        event_queue_visit_before(queue, block->first_ns);
        if (block->last_ns >= start_ns && block->first_ns <= end_ns)
            event_queue_load(queue, capture, block);
    }
    event_queue_visit_before(queue, INT64_MAX);
    event_queue_free(queue);
}

void capture_visit_notes(struct capture *capture, int64_t start_ns, int64_t end_ns, event_visitor *visit,
                         void *context)
{
    visit_in_order(&(struct event_queue){.visit = visit, .context = context}, capture, &capture->note_blocks,
                   start_ns, end_ns);
}

void capture_visit_spans(struct capture *capture, int64_t start_ns, int64_t end_ns, event_visitor *visit,
                         void *context)
{
    struct event_queue queue = {.visit = visit, .context = context};
    event_queue_load_open_spans(&queue, capture);
    visit_in_order(&queue, capture, &capture->span_blocks, start_ns, end_ns);
}
