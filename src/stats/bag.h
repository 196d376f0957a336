/* An exact distribution, in about two bytes for each distinct value. No value is negative. */
#ifndef JUDDER_STATS_BAG_H
#define JUDDER_STATS_BAG_H

#include "base/bytes.h"

struct bag_slot {
    int64_t value;
    uint64_t count; /* 0: the slot is free */
};

/* Zeroed, it is empty. New values are counted in a small hash table, which spills into a sorted list. */
struct bag {
    struct bag_slot *slots;
    uint32_t mask, used;
    byte_array packed; /* for each value, its distance from the one before and its count */
};

enum statistic {
    STATISTIC_MEAN,
    STATISTIC_MIN,
    STATISTIC_MAX,
    STATISTIC_P25,
    STATISTIC_P50,
    STATISTIC_P75,
    STATISTIC_P90,
    STATISTIC_P95,
    STATISTIC_P99,
    STATISTIC_STDDEV,
    STATISTICS
};

static inline uint32_t bag_home(const struct bag *bag, int64_t value)
{
    return (uint32_t)((uint64_t)value * 0x9e3779b97f4a7c15u >> 32) & bag->mask;
}

void bag_add_many(struct bag *bag, int64_t value, uint64_t count);

static inline void bag_add(struct bag *bag, int64_t value)
{
    struct bag_slot *slot = bag->slots ? &bag->slots[bag_home(bag, value)] : NULL;
    if (slot && slot->count && slot->value == value)
        slot->count++;
    else
        bag_add_many(bag, value, 1);
}

void bag_merge(struct bag *into, const struct bag *from);

/* Describes the values of both bags, with zeros added until there are `least`. Either may be NULL.
 * Percentiles are nearest-rank. Without values all is NaN. */
void bag_describe(struct bag *large, const struct bag *small, uint64_t least, long double out[STATISTICS]);
void bag_free(struct bag *bag);

#endif
