#include "analysis/loops/full_load.h"

#include "base/units.h"
#include "capture/read/series_reader.h"

#include <math.h>

/* As a natural logarithm: about once in a million samples by chance. */
#define LEAST_SURPRISE 14
#define QUICK_NS MILLISECOND_NS

enum {
    MIN_PASSES = 3,
    MIN_QUICK_TURNS = 200,
    MIN_QUICK_SAMPLES = 50,
    RARE_IN_QUICK_TURNS = 20, /* one sample in as many */
    MIN_RUN = 3,
    IN_USER_MODE = 1, /* two features beside the functions */
    OFF_THE_IDLE_CALL = 2,
};

typedef ARRAY(uint64_t) feature_array;

/* Consecutive samples that share a feature. */
struct run {
    uint64_t feature;
    size_t first, count;
    double surprise; /* of each of its samples */
};
typedef ARRAY(struct run) run_array;

/* A function is a feature together with the calls that lead to it. */
static void list_features(const struct capture *capture, const struct past_sample *sample,
                          feature_array *features)
{
    features->count = 0;
    for (uint32_t id = sample->stack; id; id = capture_stack(capture, id).parent) {
        struct stack stack = capture_stack(capture, id);
        array_push(features, map_key(stack.parent + 1, capture_label_text(capture, stack.location)));
    }
    if (!sample->is_in_kernel)
        array_push(features, IN_USER_MODE);
    if (!sample->is_at_idle_call)
        array_push(features, OFF_THE_IDLE_CALL);
}

/* Whether the thread made its idle call and went on at once. */
static bool is_pass(const struct full_load *load, const struct past_sample *sample)
{
    const struct thread_history *history = load->history;
    int64_t doubt_ns = load->period_ns * 3 / 2;
    if (!sample->is_at_idle_call)
        return false;
    for (size_t at = history_first_wait(history, sample->time_ns - doubt_ns);
         at < history->waits.count && history->waits.items[at].start_ns < sample->time_ns + doubt_ns; at++)
        if (history->waits.items[at].state == STATE_BLOCKED)
            return false;
    return true;
}

static size_t count_passes(const struct full_load *load, struct interval time)
{
    const struct past_sample *samples = load->history->samples.items;
    size_t passes = 0, end = history_first_sample(load->history, time.end_ns);
    for (size_t at = history_first_sample(load->history, time.start_ns) + 1; at < end; at++)
        passes += !samples[at - 1].is_at_idle_call && is_pass(load, &samples[at]);
    return passes;
}

/* Lists the short stretches between rests. Returns whether those alone keep the thread so busy that chance
 * joins many. */
static bool list_quick_turns(const struct thread_history *history, struct interval time,
                             interval_array *quick)
{
    int64_t quick_ns = 0, rested_ns = 0, woken_ns = 0;
    for (size_t at = history_first_wait(history, time.start_ns);
         at < history->waits.count && history->waits.items[at].start_ns < time.end_ns; at++) {
        const struct past_wait *wait = &history->waits.items[at];
        if (!past_wait_may_be_idle(wait))
            continue;
        if (woken_ns && wait->start_ns - woken_ns < QUICK_NS) {
            array_push(quick, (struct interval){woken_ns, wait->start_ns});
            quick_ns += wait->start_ns - woken_ns;
        }
        rested_ns += MIN(wait->end_ns - wait->start_ns, QUICK_NS);
        woken_ns = wait->end_ns;
    }
    return quick->count >= MIN_QUICK_TURNS && quick_ns >= rested_ns / 2;
}

static void count_features(const struct full_load *load, const interval_array *times,
                           struct feature_counts *counts)
{
    feature_array features = {0};
    array_each (time, times) {
        size_t end = history_first_sample(load->history, time->end_ns);
        for (size_t at = history_first_sample(load->history, time->start_ns); at < end;
             at++, counts->samples++) {
            list_features(load->capture, &load->history->samples.items[at], &features);
            array_each (feature, &features)
                map_put(&counts->of_feature, *feature, map_get(&counts->of_feature, *feature) + 1);
        }
    }
    array_free(&features);
}

static void survey(struct full_load *load, struct interval stretch)
{
    struct interval time = {stretch.start_ns - LOAD_REACH_NS, stretch.end_ns + LOAD_REACH_NS};
    interval_array quick = {0};
    full_load_free(load);
    load->known = (struct interval){stretch.start_ns - LOAD_REACH_NS / 2, stretch.end_ns + LOAD_REACH_NS / 2};
    bool is_rushed = list_quick_turns(load->history, time, &quick);
    if (is_rushed)
        count_features(load, &quick, &load->quick);
    load->is_full = load->quick.samples >= MIN_QUICK_SAMPLES || count_passes(load, time) >= MIN_PASSES;
    if (load->is_full)
        count_features(load, &(interval_array){&time, 1, 0}, &load->all);
    array_free(&quick);
}

bool full_load_covers(struct full_load *load, struct interval stretch)
{
    if (stretch.start_ns < load->known.start_ns || stretch.end_ns > load->known.end_ns)
        survey(load, stretch);
    return load->is_full;
}

/* A run is held against the other samples, so that a long stall does not make itself ordinary. Those of quick
 * turns are better, since they hold no stalls at all; but long stretches have a somewhat different mix. */
static double surprise_of(const struct full_load *load, const struct run *run)
{
    double others = (double)load->all.samples - (double)run->count,
           alike = (double)map_get(&load->all.of_feature, run->feature) - (double)run->count;
    double rarity = (MAX(others, 0) + 1) / (MAX(alike, 0) + 1),
           in_quick = (load->quick.samples + 1.0) / (map_get(&load->quick.of_feature, run->feature) + 1.0);
    /* A timer's sample in the kernel is stored in several parts, which are no new evidence. */
    const struct past_sample *first = &load->history->samples.items[run->first];
    double taken = (double)(first[run->count - 1].time_ns - first->time_ns) / (double)load->period_ns + 1;
    bool is_plain = in_quick >= RARE_IN_QUICK_TURNS || run->count >= MIN_QUICK_SAMPLES;
    if (load->quick.samples >= MIN_QUICK_SAMPLES)
        rarity = is_plain ? in_quick : MIN(in_quick, rarity);
    return log(rarity) * MIN(taken / (double)run->count, 1);
}

static void list_runs(const struct full_load *load, size_t first, size_t end, run_array *runs)
{
    struct map latest = {0}; /* by feature: the position of its run, plus 1 */
    feature_array features = {0};
    for (size_t at = first; at < end; at++) {
        list_features(load->capture, &load->history->samples.items[at], &features);
        array_each (feature, &features) {
            uint32_t number = map_get(&latest, *feature);
            if (number && runs->items[number - 1].first + runs->items[number - 1].count == at) {
                runs->items[number - 1].count++;
                continue;
            }
            if (!number || runs->items[number - 1].count >= MIN_RUN) {
                array_push(runs, (struct run){0});
                map_put(&latest, *feature, number = (uint32_t)runs->count);
            }
            runs->items[number - 1] = (struct run){*feature, at, .count = 1};
        }
    }
    array_each (run, runs)
        run->surprise = run->count >= MIN_RUN ? surprise_of(load, run) : 0;
    array_free(&features);
    map_free(&latest);
}

static int most_surprising_first(const void *first, const void *second)
{
    const struct run *a = first, *b = second;
    return COMPARE(b->surprise * (double)b->count, a->surprise * (double)a->count)
               ?: COMPARE(a->first, b->first);
}

/* A run that reaches beyond a stronger one counts only if the rest of it is a surprise too. */
static void add_runs(const struct full_load *load, struct interval stretch, interval_array *found)
{
    const struct past_sample *samples = load->history->samples.items;
    size_t first = history_first_sample(load->history, stretch.start_ns),
           end = history_first_sample(load->history, stretch.end_ns);
    run_array runs = {0};
    list_runs(load, first, end, &runs);
    array_sort(&runs, most_surprising_first);
    bool *is_taken = memory_zeroed(end - first, sizeof *is_taken);
    array_each (run, &runs) {
        if (run->surprise * (double)run->count < LEAST_SURPRISE)
            break;
        size_t fresh = 0;
        for (size_t at = run->first; at < run->first + run->count; at++)
            fresh += !is_taken[at - first];
        if (run->surprise * (double)fresh < LEAST_SURPRISE)
            continue;
        memset(is_taken + (run->first - first), true, run->count);
        array_push(found, (struct interval){samples[run->first].time_ns,
                                            samples[run->first + run->count - 1].time_ns});
    }
    free(is_taken);
    array_free(&runs);
}

void full_load_find_stalls(struct full_load *load, struct interval stretch, int64_t least_ns,
                           interval_array *stalls)
{
    const struct thread_history *history = load->history;
    interval_array found = {0};
    add_runs(load, stretch, &found);
    /* Wide enough for the runs of one stall to join. */
    int64_t reach_ns = load->period_ns * 3 / 4, excess_ns = reach_ns - load->period_ns / 2;
    array_each (run, &found)
        *run = (struct interval){run->start_ns - reach_ns, run->end_ns + reach_ns};
    for (size_t at = history_first_wait(history, stretch.start_ns);
         at < history->waits.count && history->waits.items[at].start_ns < stretch.end_ns; at++) {
        const struct past_wait *wait = &history->waits.items[at];
        if (wait->end_ns - wait->start_ns >= least_ns)
            array_push(&found, (struct interval){wait->start_ns - excess_ns, wait->end_ns + excess_ns});
    }
    intervals_merge(&found);
    array_each (stall, &found) {
        struct interval within = {MAX(stall->start_ns + excess_ns, stretch.start_ns),
                                  MIN(stall->end_ns - excess_ns, stretch.end_ns)};
        if (within.end_ns - within.start_ns >= least_ns)
            array_push(stalls, within);
    }
    array_free(&found);
}

void full_load_free(struct full_load *load)
{
    map_free(&load->all.of_feature);
    map_free(&load->quick.of_feature);
    load->all = load->quick = (struct feature_counts){0};
}
