#include "analysis/loops/period.h"

#include "analysis/query/percentile.h"
#include "base/units.h"

enum {
    TICKS_OF_VOTE = 64,
    MIN_TICKS = 12,
    WIDE_STEP = 6, /* over which the error of polled times evens out */
    STEADY_PERCENT = 60,
    MAX_VOTES = 256,
};

/* The mean of the steps of that many ticks that are near the median, if most are. A long turn may shift the
 * ticks after it, so steps across one are left out. */
static int64_t steady_step_ns(const struct recent_ticks *ticks, int64_t long_ns, size_t width,
                              int tolerance_percent)
{
    const int64_t *starts_ns = ticks->starts_ns.items;
    int64_t steps_ns[TICKS_OF_VOTE], sum_ns = 0, near = 0;
    size_t count = 0;
    for (size_t i = 1, ordinary = 0; i < ticks->starts_ns.count; i++) {
        ordinary = ticks->durations_ns.items[i - 1] > long_ns ? 0 : ordinary + 1;
        if (ordinary >= width)
            steps_ns[count++] = (starts_ns[i] - starts_ns[i - width]) / (int64_t)width;
    }
    int64_t median_ns = count >= MIN_TICKS / 2 ? percentile(steps_ns, count, 50) : 0;
    for (size_t i = 0; i < count; i++) {
        bool is_near = llabs(steps_ns[i] - median_ns) <= median_ns / 100 * tolerance_percent;
        near += is_near;
        sum_ns += is_near ? steps_ns[i] : 0;
    }
    return near && 100 * near >= STEADY_PERCENT * (int64_t)count ? sum_ns / near : 0;
}

static void vote(struct recent_ticks *ticks, struct period_votes *votes)
{
    int64_t durations_ns[TICKS_OF_VOTE];
    size_t count = ticks->durations_ns.count;
    int64_t work_ns =
        percentile(memcpy(durations_ns, ticks->durations_ns.items, count * sizeof *durations_ns), count, 50);
    int64_t long_ns = 2 * work_ns + MILLISECOND_NS / 2;
    struct period_vote vote = {
        steady_step_ns(ticks, long_ns, WIDE_STEP, 10) ?: steady_step_ns(ticks, long_ns, 1, 10), work_ns};
    ticks->starts_ns.count = ticks->durations_ns.count = 0;
    if (votes->count++ % (votes->stride + 1))
        return;
    array_push(&votes->all, vote);
    if (votes->all.count < MAX_VOTES)
        return;
    votes->all.count /= 2;
    for (size_t i = 0; i < votes->all.count; i++)
        votes->all.items[i] = votes->all.items[2 * i];
    votes->stride = 2 * votes->stride + 1;
}

void ticks_add(struct recent_ticks *ticks, int64_t start_ns, int64_t duration_ns, struct period_votes *votes)
{
    array_push(&ticks->starts_ns, start_ns);
    array_push(&ticks->durations_ns, duration_ns);
    /* A slow loop should not take a minute to get its first. */
    if (ticks->starts_ns.count == TICKS_OF_VOTE ||
        (ticks->starts_ns.count >= 2 * MIN_TICKS && start_ns - ticks->starts_ns.items[0] > SECOND_NS))
        vote(ticks, votes);
}

void ticks_finish(struct recent_ticks *ticks, struct period_votes *votes)
{
    if (ticks->starts_ns.count >= MIN_TICKS)
        vote(ticks, votes);
}

void ticks_free(struct recent_ticks *ticks)
{
    array_free(&ticks->starts_ns);
    array_free(&ticks->durations_ns);
}

struct period_vote period_elect(const struct period_votes *votes)
{
    int64_t periods_ns[MAX_VOTES], works_ns[MAX_VOTES];
    size_t steady = 0;
    array_each (vote, &votes->all) {
        if (!vote->period_ns)
            continue;
        periods_ns[steady] = vote->period_ns;
        works_ns[steady++] = vote->work_ns;
    }
    if (!steady || 3 * steady < votes->all.count)
        return (struct period_vote){0};
    return (struct period_vote){percentile(periods_ns, steady, 50), percentile(works_ns, steady, 50)};
}
