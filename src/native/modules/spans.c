#include "native/modules/spans.h"

void spans_add(span_array *spans, uint64_t start, uint64_t end, size_t value)
{
    if (start < end)
        array_push(spans, (struct span){.start = start, .end = end, .value = value});
}

static int compare_spans(const void *left, const void *right)
{
    const struct span *a = left, *b = right;
    return a->start != b->start ? COMPARE(a->start, b->start) : COMPARE(a->value, b->value);
}

void spans_sort(span_array *spans)
{
    array_sort(spans, compare_spans);
    uint64_t reach = 0;
    array_each (span, spans) {
        reach = MAX(reach, span->end);
        span->reach = reach;
    }
}

static const struct span *find_before(const span_array *spans, size_t index, uint64_t address)
{
    while (index-- && spans->items[index].reach > address)
        if (spans->items[index].end > address)
            return &spans->items[index];
    return NULL;
}

const struct span *spans_find(const span_array *spans, uint64_t address)
{
    size_t low = 0, high = spans->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (spans->items[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return find_before(spans, low, address);
}

const struct span *spans_find_earlier(const span_array *spans, const struct span *found, uint64_t address)
{
    return find_before(spans, (size_t)(found - spans->items), address);
}
