#include "record/retention/keep_ranges.h"

enum {
    RECENT_RANGES = 16
};

void keep_ranges_add(keep_range_array *ranges, struct keep_range range)
{
    for (size_t at = ranges->count; at-- && at + RECENT_RANGES >= ranges->count;) {
        struct keep_range *recent = &ranges->items[at];
        if (recent->kind == range.kind && recent->subject_ns == range.subject_ns &&
            recent->time.start_ns <= range.time.start_ns && recent->time.end_ns >= range.time.start_ns) {
            recent->time.end_ns = MAX(recent->time.end_ns, range.time.end_ns);
            recent->worth = MAX(recent->worth, range.worth);
            return;
        }
    }
    array_push(ranges, range);
}

static int worthiest_first(const void *first, const void *second)
{
    const struct keep_range *a = first, *b = second;
    return a->kind != b->kind     ? COMPARE(a->kind, b->kind)
           : a->worth != b->worth ? COMPARE(b->worth, a->worth)
                                  : COMPARE(b->time.start_ns, a->time.start_ns);
}

void keep_ranges_rank(keep_range_array *ranges, size_t most)
{
    array_sort(ranges, worthiest_first);
    size_t kept = 0, counts[KEEP_TYPICAL + 1] = {0};
    array_each (range, ranges)
        if (counts[range->kind]++ < most)
            ranges->items[kept++] = *range;
    ranges->count = kept;
}
