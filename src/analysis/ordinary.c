#include "analysis/ordinary.h"

#include "analysis/coverage.h"

void ordinary_find(struct ordinary *ordinary, const struct selection *selection,
                   const struct baseline *baseline, const interval_array *lossy)
{
    *ordinary = (struct ordinary){selection, .frames = selection->frames.all.items};
    for (int leniency = 0; leniency < 3 && !ordinary->numbers.count; leniency++) {
        int64_t budget_ns = leniency ? 0 : selection->query->budget_ns;
        for (size_t number = 0; number < selection->frames.all.count; number++) {
            const struct frame *frame = &ordinary->frames[number];
            if (frame_has_detail(&selection->kept, frame) && frame->start_ns >= selection->query->skip_ns &&
                !selection_lacks_frame(selection, frame) && (!budget_ns || frame->duration_ns <= budget_ns) &&
                (leniency == 2 || !intervals_overlap(lossy, frame->start_ns, frame_end_ns(frame))) &&
                !baseline_is_spike(baseline, number))
                array_push(&ordinary->numbers, number);
        }
    }
}

static int compare_lengths(const void *first, const void *second, void *ordinary)
{
    const struct frame *frames = ((const struct ordinary *)ordinary)->frames;
    size_t a = *(const size_t *)first, b = *(const size_t *)second;
    return frames[a].duration_ns != frames[b].duration_ns
               ? COMPARE(frames[a].duration_ns, frames[b].duration_ns)
               : COMPARE(a, b);
}

/* The nearest first. */
static struct typical_frames ordinary_near(const struct ordinary *ordinary, size_t frame, size_t limit)
{
    size_t after = 0, high = ordinary->numbers.count;
    while (after < high) {
        size_t middle = after + (high - after) / 2;
        if (ordinary->numbers.items[middle] > frame)
            high = middle;
        else
            after = middle + 1;
    }
    size_t before = after - (after && ordinary->numbers.items[after - 1] == frame);
    struct typical_frames typical = {0};
    while (typical.count < limit && (before || after < ordinary->numbers.count)) {
        bool goes_back =
            before && (after == ordinary->numbers.count ||
                       frame - ordinary->numbers.items[before - 1] <= ordinary->numbers.items[after] - frame);
        typical.numbers[typical.count++] = ordinary->numbers.items[goes_back ? --before : after++];
    }
    return typical;
}

struct typical_frames ordinary_typical_near(struct ordinary *ordinary, size_t frame)
{
    struct typical_frames typical = ordinary_near(ordinary, frame, NEARBY_FRAMES);
    qsort_r(typical.numbers, typical.count, sizeof *typical.numbers, compare_lengths, ordinary);
    size_t kept = MIN((typical.count + 1) / 2, TYPICAL_FRAMES);
    memmove(typical.numbers, typical.numbers + (typical.count - kept) / 2, kept * sizeof *typical.numbers);
    typical.count = kept;
    return typical;
}

struct typical_frames ordinary_alike_near(const struct ordinary *ordinary, size_t frame,
                                          const struct typical_frames *typical)
{
    if (!typical->count || !ordinary->selection->capture->series.count)
        return (struct typical_frames){0};
    int64_t shortest_ns = ordinary->frames[typical->numbers[0]].duration_ns,
            longest_ns = ordinary->frames[typical->numbers[typical->count - 1]].duration_ns;
    struct typical_frames further = ordinary_near(ordinary, frame, FURTHER_FRAMES), alike = {0};
    for (size_t i = 0; i < further.count && alike.count < SAMPLED_FRAMES; i++) {
        int64_t duration_ns = ordinary->frames[further.numbers[i]].duration_ns;
        if (duration_ns >= shortest_ns - shortest_ns / 8 && duration_ns <= longest_ns + longest_ns / 8)
            alike.numbers[alike.count++] = further.numbers[i];
    }
    return alike;
}
