#include "analysis/frames/patterns.h"

#include "analysis/query/percentile.h"
#include "base/units.h"

#include <math.h>

#define LONGEST_BURST_NS (5 * SECOND_NS)
#define BEAT_TOLERANCE 0.12

enum {
    WINDOW = 48,
    FAST_PERCENTILE = 15,
    LONGEST_CYCLE = 6,
    MIN_TURNS = 8, /* between fast and slow, in a window */
    BURST_EDGE = 8,
    MIN_BURST_FRAMES = 3,
    MIN_RECURRENCES = 4,
    MOST_PERCENT = 80,
};

int64_t missed_beats(int64_t duration_ns, int64_t beat_ns)
{
    double beats = (double)duration_ns / (double)MAX(beat_ns, 1);
    return beats >= 1.5 && beats < 1e6 && fabs(beats - round(beats)) <= BEAT_TOLERANCE ? lround(beats) - 1
                                                                                       : 0;
}

/* Requests to a server differ by nature, and their order means nothing. */
static bool follow_each_other(const struct frame *frames, size_t count)
{
    for (size_t i = 1; i < count; i++)
        if (frames[i].start_ns != frame_end_ns(&frames[i - 1]) || frames[i].is_averaged)
            return false;
    return true;
}

static bool repeats(const bool *is_slow, size_t cycle)
{
    size_t alike = 0, slow = 0;
    for (size_t i = cycle; i < WINDOW; i++) {
        slow += is_slow[i] || is_slow[i - cycle];
        alike += is_slow[i] && is_slow[i - cycle];
    }
    size_t fast = WINDOW - cycle - alike, both_fast = WINDOW - cycle - slow;
    return 100 * alike >= MOST_PERCENT * slow && 100 * both_fast >= MOST_PERCENT * fast;
}

/* Returns the level of the fast frames, if slow ones come between them in a cycle or by missing a beat. */
static int64_t fast_level_of_pattern(const struct frame *frames)
{
    int64_t durations[WINDOW];
    for (size_t i = 0; i < WINDOW; i++)
        durations[i] = frames[i].duration_ns;
    int64_t level_ns = percentile(durations, WINDOW, FAST_PERCENTILE),
            threshold_ns = spike_threshold_at_level(level_ns);
    bool is_slow[WINDOW];
    size_t turns = 0, slow = 0, on_beat = 0;
    for (size_t i = 0; i < WINDOW; i++) {
        is_slow[i] = frames[i].duration_ns > threshold_ns;
        slow += is_slow[i];
        turns += i && is_slow[i] != is_slow[i - 1];
        on_beat += is_slow[i] && missed_beats(frames[i].duration_ns, level_ns);
    }
    bool is_pattern = 100 * on_beat >= MOST_PERCENT * slow;
    for (size_t cycle = 2; cycle <= LONGEST_CYCLE; cycle++)
        is_pattern |= repeats(is_slow, cycle);
    return is_pattern && turns >= MIN_TURNS && 4 * slow >= WINDOW ? durations[(WINDOW - slow) / 2] : 0;
}

static void mark_slow(struct baseline *baseline, size_t first, size_t end, int64_t level_ns)
{
    for (size_t at = first; at < end; at++) {
        baseline->levels_ns[at] = level_ns;
        baseline->in_pattern[at] = true;
    }
}

static void add_cycles(struct baseline *baseline)
{
    const struct frame *all = baseline->frames->all.items;
    size_t count = baseline->frames->all.count;
    for (size_t step = 0; count >= WINDOW && step + WINDOW < count + WINDOW / 4; step += WINDOW / 4) {
        size_t first = MIN(step, count - WINDOW);
        int64_t least_ns = INT64_MAX, slow = 0;
        for (size_t at = first; at < first + WINDOW; at++)
            least_ns = MIN(least_ns, all[at].duration_ns);
        for (size_t at = first; at < first + WINDOW; at++)
            slow += all[at].duration_ns > spike_threshold_at_level(least_ns);
        int64_t level_ns = 4 * slow >= WINDOW && follow_each_other(all + first, WINDOW)
                               ? fast_level_of_pattern(all + first)
                               : 0;
        if (level_ns)
            mark_slow(baseline, first, first + WINDOW, level_ns);
    }
}

static bool is_burst(const struct frames *frames, const struct level_change *rise)
{
    const struct level_change *fall = rise + 1;
    const struct frame *first = &frames->all.items[rise->frame];
    return rise->to_ns > rise->from_ns && fall->to_ns < fall->from_ns &&
           fall->to_ns <= spike_threshold_at_level(rise->from_ns) &&
           frames->all.items[fall->frame].start_ns - first->start_ns <= LONGEST_BURST_NS &&
           follow_each_other(first, fall->frame - rise->frame);
}

/* One slow phase is a change of level. Short ones that recur are bursts. */
static void add_bursts(struct baseline *baseline)
{
    size_t count = baseline->frames->all.count, bursts = 0;
    level_change_array changes = {0};
    baseline_find_changes(baseline, 0, count - 1, &changes);
    for (size_t i = 0; i + 1 < changes.count; i++)
        bursts += is_burst(baseline->frames, &changes.items[i]);
    for (size_t i = 0; bursts > 1 && i + 1 < changes.count; i++) {
        const struct level_change *rise = &changes.items[i];
        size_t first = rise->frame - MIN(rise->frame, 2 * BURST_EDGE),
               end = MIN(rise[1].frame + BURST_EDGE, count);
        if (is_burst(baseline->frames, rise))
            mark_slow(baseline, first, end, MIN(rise->from_ns, rise[1].to_ns));
    }
    array_free(&changes);
}

void baseline_add_patterns(struct baseline *baseline)
{
    if (!baseline->frames->all.count)
        return;
    baseline->in_pattern = memory_zeroed(baseline->frames->all.count, sizeof *baseline->in_pattern);
    add_cycles(baseline);
    add_bursts(baseline);
}

/* A step that is a multiple of the usual one only shows that some did not make a spike. */
static int64_t steady_step(i64_array *steps, double tolerance)
{
    if (steps->count + 1 < MIN_RECURRENCES)
        return 0;
    int64_t median = percentile(steps->items, steps->count, 50);
    size_t single = 0, fitting = 0;
    double sum = 0;
    array_each (step, steps) {
        double ratio = (double)*step / (double)MAX(median, 1);
        bool is_single = fabs(ratio - 1) <= tolerance;
        single += is_single;
        sum += is_single ? (double)*step : 0;
        fitting += ratio > 0.5 && fabs(ratio - round(ratio)) <= tolerance;
    }
    bool is_steady = single + 1 >= MIN_RECURRENCES && 3 * single >= 2 * steps->count &&
                     100 * fitting >= MOST_PERCENT * steps->count;
    return is_steady ? llround(sum / (double)single) : 0;
}

/* Frames that are at most `gap` apart are one event. */
static struct rhythm rhythm_with_gap(const struct frames *frames, const size_t *numbers, size_t count,
                                     size_t gap)
{
    const struct frame *all = frames->all.items;
    i64_array times = {0}, counts = {0};
    for (size_t i = 1, first = numbers[0]; i < count; i++) {
        if (numbers[i] - numbers[i - 1] <= gap)
            continue;
        array_push(&times, all[numbers[i]].start_ns - all[first].start_ns);
        array_push(&counts, (int64_t)(numbers[i] - first));
        first = numbers[i];
    }
    size_t events = times.count + 1;
    struct rhythm rhythm = {.period_ns = steady_step(&times, BEAT_TOLERANCE),
                            .period_frames = (size_t)steady_step(&counts, 0)};
    if (count >= MIN_BURST_FRAMES * events) {
        rhythm.bursts = events;
        rhythm.burst_frames = (count + events / 2) / events;
    }
    array_free(&times);
    array_free(&counts);
    return rhythm;
}

struct rhythm rhythm_of(const struct frames *frames, const size_t *numbers, size_t count)
{
    size_t widest = 0;
    for (size_t i = 1; i < count; i++)
        widest = MAX(widest, numbers[i] - numbers[i - 1]);
    if (!widest)
        return (struct rhythm){0};
    struct rhythm strict = rhythm_with_gap(frames, numbers, count, 1),
                  loose = rhythm_with_gap(frames, numbers, count, MAX(widest / 8, 1));
    if (strict.period_ns || strict.period_frames)
        return strict;
    return loose.period_ns || (strict.bursts && loose.bursts) ? loose : strict;
}
