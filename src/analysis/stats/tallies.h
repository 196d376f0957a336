/* What the workers have found for each row, before it becomes the values of a table. */
#ifndef JUDDER_ANALYSIS_STATS_TALLIES_H
#define JUDDER_ANALYSIS_STATS_TALLIES_H

#include "analysis/stats/columns.h"
#include "base/narrow_array.h"

struct call_sums {
    int64_t count, amount, max;
    uint64_t inverted_min; /* so that zeroed sums are empty */
};

static inline struct call_sums calls_of(int64_t count, int64_t amount, int64_t each)
{
    return (struct call_sums){count, amount, each, ~(uint64_t)each};
}

static inline void call_sums_add(struct call_sums *to, struct call_sums more)
{
    to->inverted_min = MAX(to->inverted_min, more.inverted_min);
    to->max = MAX(to->max, more.max);
    to->count += more.count;
    to->amount += more.amount;
}

/* Each kind has an array by row, so that those which a query does not need take no room. Zeroed, it is
 * empty. */
struct tallies {
    struct narrow_array sums[COLUMN_DISTRIBUTIONS];
    ARRAY(struct call_sums) calls;
    distribution_array distributions[POPULATIONS];
    byte_array changes; /* by row: whether it has changed */
    u32_array changed;  /* rows */
};

void tallies_note_change(struct tallies *tallies, uint32_t row);
void tallies_forget_changes(struct tallies *tallies);

/* These three note the change. */
void tallies_add(struct tallies *tallies, uint32_t row, enum column_id column, int64_t more);
void tallies_add_calls(struct tallies *tallies, uint32_t row, struct call_sums more);
struct distribution *tallies_change_distribution(struct tallies *tallies, uint32_t row,
                                                 enum population population);

static inline int64_t tallies_sum(const struct tallies *tallies, uint32_t row, enum column_id column)
{
    return unfold_sign(narrow_array_get(&tallies->sums[column], row));
}

struct call_sums tallies_calls(const struct tallies *tallies, uint32_t row);
const struct distribution *tallies_distribution(const struct tallies *tallies, uint32_t row,
                                                enum population population);

/* Empties all rows, and notes that as a change of each that ever had one. */
void tallies_clear(struct tallies *tallies);
void tallies_free(struct tallies *tallies);

#endif
