#include "night/wishes.h"

enum {
    RECENT_WISHES = 16
};

void wishes_add(wish_array *wishes, struct wish wish)
{
    for (size_t at = wishes->count; at-- && at + RECENT_WISHES >= wishes->count;) {
        struct wish *recent = &wishes->items[at];
        if (recent->kind == wish.kind && recent->subject_ns == wish.subject_ns &&
            recent->time.start_ns <= wish.time.start_ns && recent->time.end_ns >= wish.time.start_ns) {
            recent->time.end_ns = MAX(recent->time.end_ns, wish.time.end_ns);
            recent->worth = MAX(recent->worth, wish.worth);
            return;
        }
    }
    array_push(wishes, wish);
}

static int worthiest_first(const void *first, const void *second)
{
    const struct wish *a = first, *b = second;
    return a->kind != b->kind     ? COMPARE(a->kind, b->kind)
           : a->worth != b->worth ? COMPARE(b->worth, a->worth)
                                  : COMPARE(b->time.start_ns, a->time.start_ns);
}

void wishes_rank(wish_array *wishes, size_t most)
{
    array_sort(wishes, worthiest_first);
    size_t kept = 0, counts[WISH_TYPICAL + 1] = {0};
    array_each (wish, wishes)
        if (counts[wish->kind]++ < most)
            wishes->items[kept++] = *wish;
    wishes->count = kept;
}
