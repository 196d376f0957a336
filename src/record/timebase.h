/* Turns the probe's ticks into the capture's time.
 *
 * Both clocks are read together before each round of draining, and only events before that reading are
 * drained. Every time is therefore interpolated between two readings, and never has to change later. */
#ifndef JUDDER_RECORD_TIMEBASE_H
#define JUDDER_RECORD_TIMEBASE_H

#include <stdbool.h>
#include <stdint.h>

enum {
    STEP_NS = 10, /* finer times would triple the file with noise */
    TIMEBASE_READINGS = 1024,
};

/* The straight line between two readings. */
struct time_segment {
    uint64_t first_ticks, ticks;
    int64_t first_step;
    uint64_t steps_per_tick; /* a fraction of 2^64 */
};

struct time_reading {
    uint64_t ticks;
    int64_t step;
};

struct timebase {
    bool use_counter;
    int64_t origin_ns; /* on CLOCK_MONOTONIC */
    struct time_reading first, recent[TIMEBASE_READINGS];
    uint64_t reading_count;
    struct time_segment latest;
};

bool time_stamp_counter_is_trusted(void);
void timebase_start(struct timebase *timebase, bool use_counter);
void timebase_advance(struct timebase *timebase);

static inline int64_t time_segment_step(const struct time_segment *segment, uint64_t ticks_into_it)
{
    return segment->first_step +
           (int64_t)(__extension__(unsigned __int128) ticks_into_it * segment->steps_per_tick >> 64);
}

/* The latest reading, in ticks and in the capture's time. */
uint64_t timebase_limit_ticks(const struct timebase *timebase);
int64_t timebase_limit_ns(const struct timebase *timebase);

/* Clamps to the time between the first reading and the latest. */
int64_t timebase_ns(const struct timebase *timebase, uint64_t ticks);

#endif
