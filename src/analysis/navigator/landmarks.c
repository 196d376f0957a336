#include "analysis/navigator/landmarks.h"

#include "analysis/frames/spikes.h"
#include "analysis/query/gaps.h"
#include "analysis/query/percentile.h"

enum {
    GROUP_FRAMES = 256,
    SPIKE_REACH = 160, /* no frame further away than this has a say in whether one is a spike */
    TYPICAL_SAMPLES = 255,
    NEARBY_FRAMES = 31,
    FURTHEST_FRAMES = 1 << 14,
};

static size_t worse(const struct frames *frames, size_t earlier, size_t later)
{
    return frames->all.items[later].duration_ns > frames->all.items[earlier].duration_ns ? later : earlier;
}

size_t landmarks_worst(const struct landmarks *landmarks, const struct frames *frames, size_t first,
                       size_t end)
{
    size_t worst = first;
    for (size_t at = first; at < end;) {
        bool is_group = at % GROUP_FRAMES == 0 && at + GROUP_FRAMES <= end &&
                        at / GROUP_FRAMES < landmarks->worst_of_group.count;
        worst = worse(frames, worst, is_group ? landmarks->worst_of_group.items[at / GROUP_FRAMES] : at);
        at += is_group ? GROUP_FRAMES : 1;
    }
    return worst;
}

static void find_spikes(struct landmarks *landmarks, const struct capture *capture,
                        const struct frames *frames, size_t unchanged, int64_t budget_ns)
{
    byte_array *is_spike = &landmarks->is_spike;
    size_t first = unchanged - MIN(unchanged, SPIKE_REACH), offset = first - MIN(first, SPIKE_REACH);
    while (is_spike->count > first)
        landmarks->spike_count -= is_spike->items[--is_spike->count];
    if (!frames->all.count)
        return;
    struct frames tail = {.all = {frames->all.items + offset, frames->all.count - offset, 0},
                          .rule = frames->rule};
    struct baseline baseline = {0};
    interval_array trimmed = {0};
    gaps_add_trimmed(capture, &trimmed);
    intervals_merge(&trimmed);
    if (!budget_ns)
        baseline_compute(&baseline, &tail);
    for (size_t at = first - offset; at < tail.all.count; at++) {
        const struct frame *frame = &tail.all.items[at];
        array_push(is_spike,
                   !intervals_overlap(&trimmed, frame->start_ns, frame_end_ns(frame)) &&
                       (budget_ns ? frame->duration_ns > budget_ns : baseline_is_spike(&baseline, at)));
        landmarks->spike_count += *array_last(is_spike);
    }
    array_free(&trimmed);
    baseline_free(&baseline);
}

void landmarks_update(struct landmarks *landmarks, const struct capture *capture, const struct frames *frames,
                      size_t unchanged, int64_t budget_ns)
{
    landmarks->worst_of_group.count = unchanged / GROUP_FRAMES;
    for (size_t first = unchanged - unchanged % GROUP_FRAMES; first + GROUP_FRAMES <= frames->all.count;
         first += GROUP_FRAMES) {
        size_t worst = landmarks_worst(landmarks, frames, first, first + GROUP_FRAMES);
        array_push(&landmarks->worst_of_group, worst);
    }
    landmarks->is_thinned = coverage_find_kept(capture, &landmarks->kept);
    find_spikes(landmarks, capture, frames, unchanged, budget_ns);
}

size_t landmarks_spike_beside(const struct landmarks *landmarks, size_t frame, bool goes_back)
{
    const uint8_t *all = landmarks->is_spike.items;
    if (frame >= landmarks->is_spike.count)
        return SIZE_MAX;
    const uint8_t *found = goes_back ? memrchr(all, true, frame)
                                     : memchr(all + frame + 1, true, landmarks->is_spike.count - frame - 1);
    return found ? (size_t)(found - all) : SIZE_MAX;
}

size_t frames_typical(const struct frames *frames, size_t first, size_t end)
{
    int64_t durations_ns[TYPICAL_SAMPLES];
    size_t count = 0, stride = (end - first + TYPICAL_SAMPLES - 1) / TYPICAL_SAMPLES;
    for (size_t at = first; at < end; at += stride)
        durations_ns[count++] = frames->all.items[at].duration_ns;
    int64_t median_ns = percentile(durations_ns, count, 50);
    while (frames->all.items[first].duration_ns != median_ns)
        first += stride;
    return first;
}

size_t landmarks_typical_near(const struct landmarks *landmarks, const struct frames *frames, size_t frame)
{
    size_t count = frames->all.count, end = MIN(MAX(frame + NEARBY_FRAMES / 2 + 1, NEARBY_FRAMES), count);
    if (!count || !landmarks->is_thinned)
        return count ? frames_typical(frames, end - MIN(end, NEARBY_FRAMES), end) : SIZE_MAX;
    size_t numbers[NEARBY_FRAMES];
    struct frame nearest[NEARBY_FRAMES];
    struct frames found = {.all.items = nearest};
    for (size_t step = 1; step < 2 * FURTHEST_FRAMES && found.all.count < NEARBY_FRAMES; step++) {
        size_t number = step % 2 ? frame + step / 2 : frame - step / 2;
        if (number < count && frame_has_detail(&landmarks->kept, &frames->all.items[number])) {
            numbers[found.all.count] = number;
            nearest[found.all.count++] = frames->all.items[number];
        }
    }
    return found.all.count ? numbers[frames_typical(&found, 0, found.all.count)] : SIZE_MAX;
}

void landmarks_free(struct landmarks *landmarks)
{
    array_free(&landmarks->kept);
    array_free(&landmarks->worst_of_group);
    array_free(&landmarks->is_spike);
}
