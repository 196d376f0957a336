/* Sums the rounds of a loop side by side. Zones that come fast enough for their summary to burden the
 * recorder mostly come from loops, whose rounds repeat the same operations with other deltas. */
#ifndef JUDDER_CAPTURE_CODEC_ZONE_LOOPS_H
#define JUDDER_CAPTURE_CODEC_ZONE_LOOPS_H

#include <stddef.h>
#include <stdint.h>

enum {
    ROUND_LIMIT = 256 /* events. With deltas of one byte, a round's times fit in 16 bits. */
};

/* A place in the columns of a block. */
struct zone_place {
    const uint8_t *low, *high, *after_begin, *after_end;
};

/* What one zone of a round took over all rounds, in steps. */
struct loop_zone {
    uint32_t amount, least, most;
};

struct loop_sums {
    size_t period, rounds; /* a round may span several of the program's */
    int64_t steps;
    struct loop_zone zones[ROUND_LIMIT / 2]; /* in the order of their ends */
};

/* The `period` events before `at` are whole zones, none inside another that is not among them. Sums as many
 * repeats of them as it can, from `at` and up to `end`, and returns how many events those are. It takes no
 * wide number and no cut, and nothing on a processor without AVX2. */
size_t zone_loop_sum(struct loop_sums *sums, struct zone_place at, const struct zone_place *end,
                     size_t period);

#endif
