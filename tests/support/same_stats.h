/* Chooses queries at random, measures them, and compares the tables. */
#ifndef JUDDER_TESTS_UNIT_SAME_STATS_H
#define JUDDER_TESTS_UNIT_SAME_STATS_H

#include "base/error.h"
#undef fail /* cmocka has its own */
#include "analysis/stats/measure.h"
#include "support/unit.h"

#include <math.h>

static char options[512]; /* of the latest query, for a failure to tell */

static inline void choose(uint64_t *random, struct query *query, const char *option,
                          const char *const *values, size_t count)
{
    const char *value = values[random_below(random, count)];
    if (!value)
        return;
    assert_int_equal(query_set(query, option, value), 0);
    sprintf(options + strlen(options), " --%s %s", option, value);
}
#define CHOOSE(option, ...) \
    choose(random, query, option, (const char *[]){__VA_ARGS__}, COUNT_OF(((const char *[]){__VA_ARGS__})))

static inline void update(struct measure *measure, struct capture *capture, const struct query *query)
{
    struct selection selection;
    if (selection_make(&selection, capture, query, false) < 0 || measure_update(measure, &selection) < 0)
        fail_msg("%s", error_message());
    selection_free(&selection);
}

static inline struct measure *measure_now(struct capture *capture, const struct query *query,
                                          uint64_t job_size)
{
    struct measure *measure;
    assert_int_equal(measure_start(&measure, capture, query, (struct measure_options){.job_size = job_size}),
                     0);
    update(measure, capture, query);
    return measure;
}

/* Returns how many rows hold anything. */
static inline size_t assert_within(const struct stats *part, const struct stats *whole, uint64_t seed)
{
    struct stats joined;
    stats_copy(&joined, whole);
    uint32_t *adopted = memory_zeroed(part->rows.count, sizeof *adopted);
    size_t present = 0;
    for (uint32_t id = 0; id < part->rows.count; id++) {
        adopted[id] = stats_adopt(&joined, part, id, adopted);
        if (!part->rows.items[id].is_present)
            continue;
        present++;
        for (int column = 0; column < (int)part->columns.count; column++) {
            const char *name = part->columns.items[column].is->name;
            int other = stats_column(whole, name);
            long double a = stats_get(part, id, column),
                        b = other < 0 ? NAN : stats_get(whole, adopted[id], other);
            if (a != b && !(isnan(a) && isnan(b)))
                fail_msg("seed %d,%s: %s of '%s' is %Lg or %Lg", (int)seed, options, name,
                         stats_key(part, id), a, b);
        }
        assert_string_equal(stats_text(part, part->rows.items[id].name),
                            stats_text(whole, whole->rows.items[adopted[id]].name));
        assert_int_equal(part->rows.items[id].is_inactive, whole->rows.items[adopted[id]].is_inactive);
    }
    free(adopted);
    stats_free(&joined);
    return present;
}

#endif
