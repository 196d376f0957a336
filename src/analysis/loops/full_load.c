#include "analysis/loops/full_load.h"

#include "base/units.h"
#include "capture/read/series_reader.h"

#include <math.h>

/* As a natural logarithm: about once in a million samples by chance. */
#define LEAST_SURPRISE 14

enum {
    MIN_PASSES = 3,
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

static void survey(struct full_load *load, struct interval stretch)
{
    const struct past_sample *samples = load->history->samples.items;
    load->known = (struct interval){stretch.start_ns - LOAD_REACH_NS / 2, stretch.end_ns + LOAD_REACH_NS / 2};
    size_t first = history_first_sample(load->history, stretch.start_ns - LOAD_REACH_NS),
           end = history_first_sample(load->history, stretch.end_ns + LOAD_REACH_NS), passes = 0;
    for (size_t at = first + 1; at < end; at++)
        passes += !samples[at - 1].is_at_idle_call && is_pass(load, &samples[at]);
    load->is_full = passes >= MIN_PASSES;
    load->sample_count = (uint32_t)(end - first);
    map_free(&load->counts);
    feature_array features = {0};
    for (size_t at = first; load->is_full && at < end; at++) {
        list_features(load->capture, &samples[at], &features);
        array_each (feature, &features)
            map_put(&load->counts, *feature, map_get(&load->counts, *feature) + 1);
    }
    array_free(&features);
}

bool full_load_covers(struct full_load *load, struct interval stretch)
{
    if (stretch.start_ns < load->known.start_ns || stretch.end_ns > load->known.end_ns)
        survey(load, stretch);
    return load->is_full;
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
    /* A run is held against the other samples, so that a long stall does not make itself ordinary. */
    array_each (run, runs) {
        double others = (double)load->sample_count - (double)run->count,
               alike = (double)map_get(&load->counts, run->feature) - (double)run->count;
        run->surprise = run->count >= MIN_RUN ? log((MAX(others, 0) + 1) / (MAX(alike, 0) + 1)) : 0;
    }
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
    map_free(&load->counts);
}
