/* Seeded runs of zone operations, from tame ones to those that break every rule. */
#ifndef JUDDER_TESTS_UNIT_ZONE_RUNS_H
#define JUDDER_TESTS_UNIT_ZONE_RUNS_H

#include "support/unit.h"

struct zone_run {
    u32_array operations;
    i64_array steps;
};

static inline uint32_t odd_site(uint64_t *random)
{
    static const uint32_t edges[] = {0xff,   0x100,  0x101,   0x7fff,      0x8000,
                                     0xfffe, 0xffff, 0x10000, ID_LIMIT - 1};
    return edges[random_below(random, COUNT_OF(edges))];
}

static inline int64_t odd_delta(uint64_t *random)
{
    static const int64_t edges[] = {-300, -1, 254, 255, 256, 0xffff, 0x10000, INT64_C(1) << 32};
    return edges[random_below(random, COUNT_OF(edges))];
}

/* The seed picks how often numbers are odd, and whether the depth hugs 0, wanders, or passes the limit. */
static inline struct zone_run zone_run_make(uint64_t seed, size_t count)
{
    static const uint64_t odd_one_in[] = {3, 40, 2000}, begins_in_100[] = {45, 50, 90, 52};
    struct zone_run run = {0};
    uint64_t random = seed, odds = odd_one_in[seed % 3], begins = begins_in_100[seed % 4];
    int64_t step = 1000000;
    for (size_t i = 0; i < count; i++) {
        uint32_t operation = random_below(&random, 20) ? ZONE_END : ZONE_CUT;
        if (random_below(&random, 100) < (i < count / 2 ? begins : 100 - begins))
            operation = random_below(&random, odds) ? FIRST_SITE + (uint32_t)random_below(&random, 300)
                                                    : odd_site(&random);
        step += random_below(&random, odds) ? (int64_t)random_magnitude(&random, 7) : odd_delta(&random);
        array_push(&run.operations, operation);
        array_push(&run.steps, step);
    }
    return run;
}

static inline void zone_run_free(struct zone_run *run)
{
    array_free(&run->operations);
    array_free(&run->steps);
}

#endif
