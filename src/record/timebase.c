#include "record/timebase.h"

#include "base/memory.h"
#include "base/units.h"
#include "wire/clock.h"

#include <stdio.h>

#ifdef __x86_64__
#include <cpuid.h>
#endif

/* The processor promises a constant rate. The kernel checks that all cores agree, and stops offering the
 * counter as a clock source when they do not. */
bool time_stamp_counter_is_trusted(void)
{
    bool is_offered = false;
#ifdef __x86_64__
    enum {
        INVARIANT_BIT = 1 << 8
    };
    unsigned unused, power_features = 0;
    if (!__get_cpuid(0x80000007, &unused, &unused, &unused, &power_features) ||
        !(power_features & INVARIANT_BIT))
        return false;
    FILE *sources = fopen("/sys/devices/system/clocksource/clocksource0/available_clocksource", "re");
    if (!sources)
        return false;
    for (char name[32]; fscanf(sources, "%31s", name) == 1;)
        is_offered |= !strcmp(name, "tsc");
    fclose(sources);
#endif
    return is_offered;
}

/* The closest of a few tries, as an interrupt may fall into one. */
static void read_both_clocks(bool use_counter, uint64_t *ticks, int64_t *ns)
{
    uint64_t closest = UINT64_MAX;
    for (int tries = 0; tries < 3; tries++) {
        uint64_t before = wire_ticks(use_counter);
        int64_t between = monotonic_ns();
        uint64_t width = wire_ticks(use_counter) - before;
        if (width <= closest) {
            closest = width;
            *ticks = use_counter ? before + width / 2 : (uint64_t)between;
            *ns = between;
        }
    }
}

static struct time_segment segment_between(struct time_reading from, struct time_reading to)
{
    struct time_segment segment = {
        .first_ticks = from.ticks, .ticks = to.ticks - from.ticks, .first_step = from.step};
    uint64_t steps = (uint64_t)(to.step - from.step);
    segment.steps_per_tick = steps < segment.ticks
                                 ? (uint64_t)((__extension__(unsigned __int128) steps << 64) / segment.ticks)
                                 : UINT64_MAX;
    return segment;
}

static struct time_reading reading_before_latest(const struct timebase *timebase, uint64_t back)
{
    return timebase->recent[(timebase->reading_count - 1 - back) % TIMEBASE_READINGS];
}

void timebase_start(struct timebase *timebase, bool use_counter)
{
    *timebase = (struct timebase){.use_counter = use_counter, .reading_count = 1};
    read_both_clocks(use_counter, &timebase->first.ticks, &timebase->origin_ns);
    timebase->recent[0] = timebase->first;
    timebase->latest = segment_between(timebase->first, timebase->first);
}

void timebase_advance(struct timebase *timebase)
{
    struct time_reading previous = reading_before_latest(timebase, 0), now = previous;
    int64_t ns = 0;
    read_both_clocks(timebase->use_counter, &now.ticks, &ns);
    now.step = (ns - timebase->origin_ns) / STEP_NS;
    /* Some machines restart the counter when they wake from suspend. */
    if (now.ticks < previous.ticks) {
        timebase->first = previous = now;
        timebase->reading_count = 0;
    }
    timebase->latest = segment_between(previous, now);
    timebase->recent[timebase->reading_count++ % TIMEBASE_READINGS] = now;
}

uint64_t timebase_limit_ticks(const struct timebase *timebase)
{
    return reading_before_latest(timebase, 0).ticks;
}

int64_t timebase_limit_ns(const struct timebase *timebase)
{
    return reading_before_latest(timebase, 0).step * STEP_NS;
}

int64_t timebase_ns(const struct timebase *timebase, uint64_t ticks)
{
    ticks = MAX(MIN(ticks, timebase_limit_ticks(timebase)), timebase->first.ticks);
    struct time_segment segment = timebase->latest;
    if (ticks < segment.first_ticks) {
        uint64_t kept = MIN(timebase->reading_count, TIMEBASE_READINGS), back = 1;
        while (back < kept && reading_before_latest(timebase, back).ticks > ticks)
            back++;
        segment = segment_between(back < kept ? reading_before_latest(timebase, back) : timebase->first,
                                  reading_before_latest(timebase, back - 1));
    }
    return time_segment_step(&segment, ticks - segment.first_ticks) * STEP_NS;
}
