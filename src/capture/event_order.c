#include "capture/event_order.h"

#include "base/text.h"
#include "capture/records.h"

struct waiting_event {
    struct event event;
    uint64_t position; /* in the file, to keep the order of events with equal times */
};

typedef ARRAY(struct waiting_event) event_heap;

static bool comes_before(const struct waiting_event *a, const struct waiting_event *b)
{
    if (a->event.time_ns != b->event.time_ns)
        return a->event.time_ns < b->event.time_ns;
    if (a->event.duration_ns != b->event.duration_ns)
        return a->event.duration_ns > b->event.duration_ns;
    return a->position < b->position;
}

static void heap_push(event_heap *heap, struct waiting_event waiting)
{
    size_t at = heap->count;
    array_push(heap, waiting);
    for (; at && comes_before(&waiting, &heap->items[(at - 1) / 2]); at = (at - 1) / 2)
        heap->items[at] = heap->items[(at - 1) / 2];
    heap->items[at] = waiting;
}

static struct event heap_pop(event_heap *heap)
{
    struct event first = heap->items[0].event;
    struct waiting_event moved = heap->items[--heap->count];
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < heap->count; at = child) {
        child += child + 1 < heap->count && comes_before(&heap->items[child + 1], &heap->items[child]);
        if (!comes_before(&heap->items[child], &moved))
            break;
        heap->items[at] = heap->items[child];
    }
    heap->items[at] = moved;
    return first;
}

static void load_events(struct capture *capture, const struct block *block, struct block_contents *contents,
                        event_heap *heap)
{
    if (!capture_load(capture, block, contents))
        return;
    struct cursor records = cursor_over(&contents->columns[0]);
    int64_t previous_ns = 0;
    for (uint64_t position = block->offset << 20; records.left; position++) {
        struct event event;
        record_get_event(&records, &event, &previous_ns);
        if (records.broken)
            break;
        if (event.track >= capture->tracks.count)
            event.track = 0;
        event.text = event.text_bytes ? text_from_bytes(event.text, event.text_bytes) : NULL;
        heap_push(heap, (struct waiting_event){event, position});
    }
    capture->damaged_blocks += records.broken;
}

static int by_first_time(const void *a, const void *b)
{
    return COMPARE(((const struct block *)a)->first_ns, ((const struct block *)b)->first_ns);
}

static void visit_in_order(struct capture *capture, block_array *blocks, event_heap *heap, int64_t start_ns,
                           int64_t end_ns, event_visitor *visit, void *context)
{
    struct block_contents contents = {0};
    array_sort(blocks, by_first_time);
    for (size_t next = 0; next <= blocks->count; next++) {
        const struct block *block = next < blocks->count ? &blocks->items[next] : NULL;
        while (heap->count && (!block || heap->items[0].event.time_ns < block->first_ns)) {
            struct event event = heap_pop(heap);
            visit(context, &event);
            free((char *)event.text);
        }
        if (block && block->last_ns >= start_ns && block->first_ns <= end_ns)
            load_events(capture, block, &contents, heap);
    }
    block_contents_free(&contents);
    array_free(heap);
}

void capture_visit_notes(struct capture *capture, int64_t start_ns, int64_t end_ns, event_visitor *visit,
                         void *context)
{
    visit_in_order(capture, &capture->note_blocks, &(event_heap){0}, start_ns, end_ns, visit, context);
}

void capture_visit_spans(struct capture *capture, int64_t start_ns, int64_t end_ns, event_visitor *visit,
                         void *context)
{
    event_heap heap = {0};
    array_each (span, &capture->open_spans) {
        struct waiting_event waiting = {*span, span->value};
        waiting.event.duration_ns = MAX(capture->duration_ns - span->time_ns, 0);
        if (span->track)
            heap_push(&heap, waiting);
    }
    visit_in_order(capture, &capture->span_blocks, &heap, start_ns, end_ns, visit, context);
}
