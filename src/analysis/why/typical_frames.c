#include "analysis/why/typical_frames.h"

#include "analysis/query/coverage.h"

enum {
    NEARBY_FRAMES = 31,
    TYPICAL_FRAMES = 15, /* the middle ones of those, by length */
    MIN_SAMPLED_FRAMES = 128,
    MAX_SAMPLED_FRAMES = 4096,
    WANTED_SAMPLES = 500,
};

void typical_pool_fill(struct typical_pool *pool, const interval_array *lossy)
{
    const struct selection *selection = pool->selection;
    for (int leniency = 0; leniency < 3 && !pool->numbers.count; leniency++) {
        int64_t budget_ns = leniency ? 0 : selection->query->budget_ns;
        for (size_t number = 0; number < selection->frames.all.count; number++) {
            const struct frame *frame = &selection->frames.all.items[number];
            if (frame_has_detail(&selection->kept, frame) && frame->start_ns >= selection->query->skip_ns &&
                !selection_lacks_frame(selection, frame) && (!budget_ns || frame->duration_ns <= budget_ns) &&
                (leniency == 2 || !intervals_overlap(lossy, frame->start_ns, frame_end_ns(frame))) &&
                !baseline_is_spike(pool->baseline, number))
                array_push(&pool->numbers, number);
        }
    }
}

static size_t first_after(const struct typical_pool *pool, size_t frame)
{
    size_t after = 0, high = pool->numbers.count;
    while (after < high) {
        size_t middle = after + (high - after) / 2;
        if (pool->numbers.items[middle] > frame)
            high = middle;
        else
            after = middle + 1;
    }
    return after;
}

static size_t sampled_frames_near(const struct typical_pool *pool, size_t frame)
{
    size_t count = MIN_SAMPLED_FRAMES;
    while (count < MAX_SAMPLED_FRAMES && frame < pool->selection->frames.all.count &&
           pool->baseline->levels_ns[frame] / WANTED_SAMPLES < pool->period_ns / (int64_t)count)
        count *= 2;
    return count;
}

size_t typical_pool_anchor(const struct typical_pool *pool, size_t frame)
{
    size_t count = pool->selection->frames.all.count, after = first_after(pool, frame);
    /* No frame is compared with itself. */
    if (frame >= count || (after && pool->numbers.items[after - 1] == frame))
        return frame;
    const int64_t *levels_ns = pool->baseline->levels_ns;
    for (size_t width = sampled_frames_near(pool, frame) / 2; width > 1; width /= 4) {
        size_t anchor = MIN(frame - frame % width + width / 2, count - 1);
        if (llabs(levels_ns[anchor] - levels_ns[frame]) <= levels_ns[frame] / 16)
            return anchor;
    }
    return frame;
}

/* Gives the pool's frames but for one, the nearest to that first. */
struct outward_walk {
    const number_array *numbers;
    size_t frame, before, after;
};

static struct outward_walk walk_outward(const struct typical_pool *pool, size_t frame)
{
    size_t after = first_after(pool, frame);
    return (struct outward_walk){&pool->numbers, frame,
                                 after - (after && pool->numbers.items[after - 1] == frame), after};
}

static bool walk_on(struct outward_walk *walk, size_t *number)
{
    const size_t *numbers = walk->numbers->items;
    bool is_at_end = walk->after == walk->numbers->count;
    if (!walk->before && is_at_end)
        return false;
    bool goes_back = walk->before && (is_at_end || walk->frame - numbers[walk->before - 1] <=
                                                       numbers[walk->after] - walk->frame);
    *number = numbers[goes_back ? --walk->before : walk->after++];
    return true;
}

static int compare_lengths(const void *first, const void *second, void *all)
{
    const struct frame *frames = all;
    size_t a = *(const size_t *)first, b = *(const size_t *)second;
    return frames[a].duration_ns != frames[b].duration_ns
               ? COMPARE(frames[a].duration_ns, frames[b].duration_ns)
               : COMPARE(a, b);
}

void typical_frames_near(const struct typical_pool *pool, size_t anchor, number_array *typical,
                         number_array *sampled)
{
    struct frame *frames = pool->selection->frames.all.items;
    size_t nearby[NEARBY_FRAMES], count = 0;
    struct outward_walk walk = walk_outward(pool, anchor);
    while (count < NEARBY_FRAMES && walk_on(&walk, &nearby[count]))
        count++;
    qsort_r(nearby, count, sizeof *nearby, compare_lengths, frames);
    size_t kept = MIN((count + 1) / 2, TYPICAL_FRAMES), first = (count - kept) / 2;
    for (size_t i = first; i < first + kept; i++)
        array_push(typical, nearby[i]);
    if (!kept || !pool->selection->capture->series.count)
        return;

    int64_t shortest_ns = frames[nearby[first]].duration_ns,
            longest_ns = frames[*array_last(typical)].duration_ns;
    size_t wanted = sampled_frames_near(pool, anchor);
    walk = walk_outward(pool, anchor);
    for (size_t tried = 0, number; tried < 2 * wanted && sampled->count < wanted && walk_on(&walk, &number);
         tried++)
        if (frames[number].duration_ns >= shortest_ns - shortest_ns / 8 &&
            frames[number].duration_ns <= longest_ns + longest_ns / 8)
            array_push(sampled, number);
}
