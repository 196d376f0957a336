/* An exact distribution, in a few bytes for each distinct value. No value is negative.
 *
 * It is a log, as appending touches far less memory than counting in a table does. A record is either a small
 * value in two bytes, or LIST_MARK and a sorted list of values with counts. A full log becomes one list. */
#ifndef JUDDER_ANALYSIS_STATS_DISTRIBUTION_H
#define JUDDER_ANALYSIS_STATS_DISTRIBUTION_H

#include "base/bit_set.h"
#include "base/bytes.h"

enum {
    LIST_MARK = UINT16_MAX /* the values below it are small */
};

/* Zeroed, it is empty. */
struct distribution {
    union {
        uint8_t *bytes;
        uint8_t first_bytes[8]; /* while there is no capacity */
    };
    uint32_t length, capacity;
};

typedef ARRAY(struct distribution) distribution_array;

struct value_count {
    int64_t value;
    uint64_t count;
};

/* The room in which one thread sorts logs. Zeroed, it is ready. */
struct distribution_scratch {
    uint64_t *counts; /* by small value */
    struct bit_set counted;
    u32_array small;
    ARRAY(struct value_count) large;
    byte_array list;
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

void distribution_add_many(struct distribution *distribution, struct distribution_scratch *scratch,
                           int64_t value, uint64_t count);

static inline void distribution_add(struct distribution *distribution, struct distribution_scratch *scratch,
                                    int64_t value)
{
    uint32_t length = distribution->length;
    if (__builtin_expect(value < LIST_MARK && length + sizeof(uint16_t) <= distribution->capacity, 1)) {
        distribution->length = length + sizeof(uint16_t);
        memcpy(distribution->bytes + length, &(uint16_t){(uint16_t)value}, sizeof(uint16_t));
    } else {
        distribution_add_many(distribution, scratch, value, 1);
    }
}

/* All the values are below LIST_MARK. */
void distribution_add_small(struct distribution *distribution, struct distribution_scratch *scratch,
                            const uint16_t *values, size_t count);

/* For a caller that will add to it soon. */
static inline void distribution_prefetch(const struct distribution *distribution)
{
    if (distribution->capacity)
        __builtin_prefetch(distribution->bytes + distribution->length);
}

/* Makes it quick to merge. */
void distribution_shorten(struct distribution *distribution, struct distribution_scratch *scratch);
void distribution_merge(struct distribution *into, struct distribution_scratch *scratch,
                        const struct distribution *from);

/* Describes the values of both distributions, with zeros added until there are `least`. Percentiles are
 * nearest-rank. Without values all is NaN. */
void distribution_describe(const struct distribution *larger, const struct distribution *smaller,
                           struct distribution_scratch *scratch, uint64_t least, long double out[STATISTICS]);
void distributions_free(distribution_array *distributions);
void distribution_scratch_free(struct distribution_scratch *scratch);

#endif
