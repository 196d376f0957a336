#include "analysis/frames/spikes.h"

#include "analysis/query/percentile.h"
#include "base/units.h"

enum {
    /* A centred median follows a step exactly, and ignores a run of up to this many frames. */
    REACH = 15,
    WINDOW = 2 * REACH + 1,
    WIDE_WINDOW = 127,
    /* When four frames in ten stray, straying is the pattern. For normal noise, six such steps are five
     * sigma. */
    NOISE_PERCENTILE = 60,
    NOISE_STEPS = 6,
    STALL_LEVELS = 8,
};

/* At the ends of the capture the window shifts rather than shrinks. */
static size_t window_start(size_t centre, size_t width, size_t count)
{
    return MIN(centre - MIN(centre, width / 2), count - MIN(count, width));
}

static void replace_in_sorted(int64_t *sorted, size_t count, int64_t leaving, int64_t entering)
{
    size_t at = 0;
    while (at + 1 < count && sorted[at] != leaving)
        at++;
    for (; at + 1 < count && sorted[at + 1] < entering; at++)
        sorted[at] = sorted[at + 1];
    for (; at && sorted[at - 1] > entering; at--)
        sorted[at] = sorted[at - 1];
    sorted[at] = entering;
}

void baseline_compute(struct baseline *baseline, const struct frames *frames)
{
    const struct frame *all = frames->all.items;
    size_t count = frames->all.count, width = MIN(count, WINDOW);
    *baseline = (struct baseline){frames, .levels_ns = memory_zeroed(count, sizeof *baseline->levels_ns)};
    int64_t sorted[WINDOW] = {0};
    for (size_t i = 0; i < width; i++)
        sorted[i] = all[i].duration_ns;
    qsort(sorted, width, sizeof *sorted, compare_values);
    for (size_t frame = 0, start = 0; frame < count; frame++) {
        for (; start < window_start(frame, WINDOW, count); start++)
            replace_in_sorted(sorted, width, all[start].duration_ns, all[start + width].duration_ns);
        baseline->levels_ns[frame] =
            percentile_of_sorted(sorted, width, spike_rule_level_percentile(frames->rule));
    }
}

void baseline_free(struct baseline *baseline)
{
    free(baseline->levels_ns);
    free(baseline->in_pattern);
    *baseline = (struct baseline){0};
}

int64_t spike_threshold_at_level(int64_t level_ns)
{
    /* Half as long again; for frames long enough to be seen, 4 ms or a fifth. */
    int64_t noticeable_ns = MIN(level_ns / 2, MAX(4 * MILLISECOND_NS, level_ns / 5));
    /* Any machine's interrupts add this much now and then. */
    int64_t interrupts_ns = MAX(250 * MICROSECOND_NS, 4 * MIN(level_ns, 250 * MICROSECOND_NS));
    return level_ns + MAX(noticeable_ns, interrupts_ns);
}

static int64_t noise_around(const struct baseline *baseline, size_t centre, size_t width)
{
    int64_t strays[WIDE_WINDOW];
    size_t count = MIN(baseline->frames->all.count, width),
           start = window_start(centre, width, baseline->frames->all.count);
    for (size_t i = 0; i < count; i++)
        strays[i] =
            llabs(baseline->frames->all.items[start + i].duration_ns - baseline->levels_ns[start + i]);
    return percentile_by_selection(strays, count, NOISE_PERCENTILE);
}

/* The narrow window follows a noisy phase, and the wide one guards against a lucky calm. */
static int64_t threshold_around(const struct baseline *baseline, size_t centre)
{
    int64_t level_ns = baseline->levels_ns[centre];
    int64_t noise_ns =
        MAX(noise_around(baseline, centre, WINDOW), noise_around(baseline, centre, WIDE_WINDOW));
    /* Two frames tell nothing about noise. */
    int64_t margin_ns =
        baseline->frames->all.count > 2 ? NOISE_STEPS * MIN(noise_ns, TIME_LIMIT_NS / NOISE_STEPS) : 0;
    return MAX(spike_threshold_at_level(level_ns), level_ns + margin_ns);
}

int64_t baseline_threshold(const struct baseline *baseline, size_t frame)
{
    const struct frame *all = baseline->frames->all.items;
    size_t last = baseline->frames->all.count - 1;
    if (baseline_is_in_pattern(baseline, frame))
        return spike_threshold_at_level(baseline->levels_ns[frame]);
    int64_t threshold_ns = threshold_around(baseline, frame);
    /* At the edge of a slow phase the median is that phase's fastest frame, so its inside is asked too. */
    size_t neighbours[] = {frame - MIN(frame, 1), MIN(frame + 1, last)};
    size_t insides[] = {frame - MIN(frame, REACH), MIN(frame + REACH, last)};
    for (size_t side = 0; side < 2; side++) {
        int64_t slow_ns = spike_threshold_at_level(baseline->levels_ns[insides[!side]]);
        if (baseline->levels_ns[insides[side]] > slow_ns && all[neighbours[side]].duration_ns > slow_ns)
            threshold_ns = MAX(threshold_ns, threshold_around(baseline, insides[side]));
    }
    struct spike_rule rule = baseline->frames->rule;
    if (rule.stall_ns)
        threshold_ns = MIN(
            threshold_ns,
            MAX(rule.stall_ns, STALL_LEVELS * MIN(baseline->levels_ns[frame], TIME_LIMIT_NS / STALL_LEVELS)));
    return spike_rule_apply(rule, threshold_ns);
}

bool baseline_is_spike(const struct baseline *baseline, size_t frame)
{
    int64_t duration_ns = baseline->frames->all.items[frame].duration_ns;
    return duration_ns > spike_rule_apply(baseline->frames->rule,
                                          spike_threshold_at_level(baseline->levels_ns[frame])) &&
           duration_ns > baseline_threshold(baseline, frame);
}

/* Past a deadline every frame is a spike, so that is no level. */
static bool levels_differ(struct spike_rule rule, int64_t a_ns, int64_t b_ns)
{
    return MAX(a_ns, b_ns) > MAX(spike_threshold_at_level(MIN(a_ns, b_ns)), rule.least_ns) &&
           MAX(a_ns, b_ns) <= (rule.deadline_ns ?: INT64_MAX);
}

static size_t nearest_in_length(const struct baseline *baseline, size_t first, int64_t length_ns)
{
    const struct frame *all = baseline->frames->all.items;
    size_t nearest = first;
    for (size_t frame = first; frame < MIN(first + REACH, baseline->frames->all.count); frame++)
        if (llabs(all[frame].duration_ns - length_ns) < llabs(all[nearest].duration_ns - length_ns))
            nearest = frame;
    return nearest;
}

void baseline_find_changes(const struct baseline *baseline, size_t first, size_t last,
                           level_change_array *changes)
{
    const int64_t *levels_ns = baseline->levels_ns;
    for (size_t frame = first + 1; frame <= last; frame++) {
        /* At the step itself the medians are extremes, so each side is read from further in. */
        int64_t from_ns = levels_ns[frame - MIN(frame - first, REACH)],
                to_ns = levels_ns[MIN(frame + REACH / 2, last)];
        if (!levels_differ(baseline->frames->rule, from_ns, levels_ns[frame]) ||
            !levels_differ(baseline->frames->rule, from_ns, to_ns))
            continue;
        bool is_rise = to_ns > from_ns;
        array_push(changes, (struct level_change){
                                frame, from_ns, to_ns,
                                nearest_in_length(baseline, is_rise ? frame : frame - MIN(frame, REACH),
                                                  MAX(from_ns, to_ns)),
                                is_rise ? frame - MIN(frame, REACH + 1)
                                        : MIN(frame + REACH, baseline->frames->all.count - 1)});
        /* The medians on the way down or up belong to the same step. */
        first = frame = MIN(frame + REACH / 2, last);
    }
}
