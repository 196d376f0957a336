/* The fast paths of the statistics, which are jobs on several cores, updates and packed distributions, each
 * give what one plain pass gives. tests/e2e/test_views.py holds that pass against a calculation of its own.
 */
#include "analysis/percentile.h"
#include "base/error.h"
#undef fail /* cmocka has its own */
#include "growing_capture.h"
#include "stats/measure.h"

#include <math.h>
#include <unistd.h>

enum {
    SEEDS = 120
};

static char options[512]; /* of the latest query, for a failure to tell */

static void choose(struct growing *growing, struct query *query, const char *option,
                   const char *const *values, size_t count)
{
    const char *value = values[pick(growing, count)];
    if (!value)
        return;
    assert_int_equal(query_set(query, option, value), 0);
    sprintf(options + strlen(options), " --%s %s", option, value);
}
#define CHOOSE(option, ...) \
    choose(growing, query, option, (const char *[]){__VA_ARGS__}, COUNT_OF(((const char *[]){__VA_ARGS__})))

static void make_query(struct growing *growing, struct query *query)
{
    options[0] = 0;
    CHOOSE("of", "zones", "zones", "zones", "waits", "waits", "allocs", "allocs", "temporary", "peak");
    CHOOSE("view", "flat", "tree", "bottom-up", "callers", "lines", "stacks", "objects");
    if (strcmp(query->series, "zones") != 0)
        CHOOSE("by", NULL, "thread", "frame", "category", "zone", "type", "holder");
    else
        CHOOSE("by", NULL, "thread", "frame", "category");
    if (query->view == VIEW_CALLERS)
        CHOOSE("name", "a", "b");
    CHOOSE("columns", NULL, "call", "all");
    CHOOSE("frames", NULL, NULL, NULL, "1-", "1-40");
    CHOOSE("slower-than", NULL, NULL, NULL, "15ms");
    CHOOSE("time", NULL, NULL, NULL, "50ms-", "70ms-900ms");
    CHOOSE("frame-zone", NULL, NULL, NULL, "b");
    CHOOSE("thread", NULL, NULL, NULL, "main");
    CHOOSE("hide", NULL, NULL, "c");
    CHOOSE("depth", NULL, NULL, "2");
}

static void update(struct measure *measure, struct capture *capture, const struct query *query)
{
    struct selection selection;
    if (selection_make(&selection, capture, query, false) < 0 || measure_update(measure, &selection) < 0)
        fail_msg("%s", error_message());
    selection_free(&selection);
}

static struct measure *measure_now(struct capture *capture, const struct query *query, uint64_t job_size)
{
    struct measure *measure;
    assert_int_equal(measure_start(&measure, capture, query, (struct measure_options){.job_size = job_size}),
                     0);
    update(measure, capture, query);
    return measure;
}

/* Returns how many rows hold anything. */
static size_t assert_within(const struct stats *part, const struct stats *whole, uint64_t seed)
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

static size_t assert_same_as_one_pass(struct measure *measure, struct capture *capture,
                                      const struct query *query, uint64_t seed)
{
    /* As if it were complete, nothing is provisional. */
    bool is_complete = capture->is_complete;
    capture->is_complete = true;
    struct measure *plain = measure_now(capture, query, UINT64_MAX);
    capture->is_complete = is_complete;
    size_t rows = assert_within(measure_stats(plain), measure_stats(measure), seed);
    assert_int_equal(assert_within(measure_stats(measure), measure_stats(plain), seed), rows);
    measure_free(plain);
    return rows;
}

/* Self and hits add up to the whole, and cells to their group and to their row over all groups. */
static void assert_sums(const struct stats *stats, const struct query *query)
{
    for (int column = COLUMN_HITS; column <= COLUMN_SELF; column += COLUMN_SELF - COLUMN_HITS) {
        long double *sums = memory_zeroed(stats->rows.count, sizeof *sums), rows_sum = 0;
        for (uint32_t id = 1; id < stats->rows.count; id++) {
            const struct stats_row *row = &stats->rows.items[id];
            long double value =
                row->is_present && row->label.kind != ROW_PART ? stats_get(stats, id, column) : 0;
            sums[row->group] += row->group ? value : 0;
            sums[row->overall] += row->group || stats_is_group(row) ? value : 0;
            rows_sum += row->group || stats_is_group(row) ? 0 : value;
        }
        assert_true(rows_sum == stats_get(stats, ALL_ROWS, column));
        bool groups_cover_all =
            query->by && (query->by != BY_FRAME || (query->has_frame_range && !query->frame_zone));
        for (uint32_t id = 0; groups_cover_all && id < stats->rows.count; id++)
            if (stats->rows.items[id].is_present && !stats->rows.items[id].group &&
                stats->rows.items[id].label.kind != ROW_PART)
                assert_true(sums[id] == stats_get(stats, id, column));
        free(sums);
    }
}

static void many_jobs_give_what_one_does_and_the_sums_hold(void **state)
{
    (void)state;
    size_t rows = 0;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct growing growing;
        struct query query = {0};
        growing_start(&growing, seed, true);
        for (int step = 0; step < 6; step++)
            growing_step(&growing);
        growing_finish(&growing);
        struct capture *capture = open_capture(growing.fd);
        make_query(&growing, &query);
        struct measure *measure = measure_now(capture, &query, 1);
        rows += assert_same_as_one_pass(measure, capture, &query, seed);
        if (query.view != VIEW_BOTTOM_UP && query.view != VIEW_CALLERS)
            assert_sums(measure_stats(measure), &query);
        measure_free(measure);
        query_free(&query);
        capture_close(capture);
        close(growing.fd);
    }
    assert_true(rows > 20 * SEEDS);
}

static void assert_versions(const struct stats *before, const struct stats *now)
{
    for (uint32_t id = 0; id < before->rows.count; id++) {
        const struct stats_row *old = &before->rows.items[id], *row = &now->rows.items[id];
        bool differs = old->is_present != row->is_present || old->is_inactive != row->is_inactive ||
                       strcmp(stats_text(before, old->name), stats_text(now, row->name)) != 0;
        for (int column = 0; column < (int)now->columns.count; column++) {
            long double a = column < (int)before->columns.count ? stats_get(before, id, column) : NAN,
                        b = stats_get(now, id, column);
            differs |= a != b && !(isnan(a) && isnan(b));
        }
        assert_true(old->parent == row->parent && old->group == row->group && old->overall == row->overall);
        if (row->label.kind != ROW_PART)
            assert_int_equal(row->version == now->version, differs);
    }
}

static void updates_give_what_a_fresh_pass_does_and_mark_just_the_changed_rows(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < SEEDS / 2; seed++) {
        struct growing growing;
        struct query query = {0};
        growing_start(&growing, seed, seed % 2);
        growing_step(&growing);
        struct capture *capture = open_capture(growing.fd);
        make_query(&growing, &query);
        struct measure *measure = measure_now(capture, &query, 0);
        struct stats *stats = measure_stats(measure), before;
        for (int step = 5; step--;) {
            (step ? growing_step : growing_finish)(&growing);
            /* A reader may look between any two blocks. */
            for (int blocks = 1 + (int)pick(&growing, 12); capture_update(capture, blocks) > 0; blocks = 99) {
                stats_copy(&before, stats);
                stats->version++;
                update(measure, capture, &query);
                assert_versions(&before, stats);
                stats_free(&before);
            }
            assert_same_as_one_pass(measure, capture, &query, seed);
        }
        measure_free(measure);
        query_free(&query);
        capture_close(capture);
        close(growing.fd);
    }
}

static void work_follows_the_new_data_and_the_range(void **state)
{
    (void)state;
    enum {
        STEPS = 60
    };
    const char *const cases[][4] = {{"of", "zones", "columns", "all"},
                                    {"of", "zones", "frames", "1-"},
                                    {"of", "allocs", "by", "frame"},
                                    {"of", "waits", "view", "tree"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct growing growing;
        struct query query = {0};
        assert_false(query_set(&query, cases[i][0], cases[i][1]) ||
                     query_set(&query, cases[i][2], cases[i][3]));
        growing_start(&growing, i, false);
        growing_step(&growing);
        struct capture *capture = open_capture(growing.fd);
        struct measure *live = measure_now(capture, &query, 0);
        for (int step = 0; step <= STEPS; step++) {
            (step < STEPS ? growing_step : growing_finish)(&growing);
            capture_update(capture, 99);
            update(live, capture, &query);
        }
        struct measure *whole = measure_now(capture, &query, 0);
        assert_int_equal(query_set(&query, "frames", "300-305"), 0);
        struct measure *range = measure_now(capture, &query, 0);
        /* Starting afresh each time would be STEPS / 2 times the whole. */
        assert_in_range(measure_work(live), measure_work(whole), 5 * measure_work(whole));
        assert_in_range(measure_work(range), 1, measure_work(whole) / 10);
        measure_free(live);
        measure_free(whole);
        measure_free(range);
        query_free(&query);
        capture_close(capture);
        close(growing.fd);
    }
}

static void a_bag_gives_the_percentiles_of_a_sorted_list(void **state)
{
    (void)state;
    static const unsigned percents[] = {[STATISTIC_MAX] = 100, 25, 50, 75, 90, 95, 99};
    for (uint64_t seed = 0; seed < 60; seed++) {
        uint64_t random = seed, zeros = random_magnitude(&random, 8);
        unsigned bits = 1 + (unsigned)random_below(&random, 60);
        struct bag bags[2] = {0};
        i64_array values = {0};
        array_extend(&values, zeros);
        for (uint64_t left = 1 + random_magnitude(&random, 14); left; left--) {
            array_push(&values, (int64_t)random_magnitude(&random, bits));
            bag_add(&bags[left % 3 == 0], *array_last(&values));
        }
        long double described[STATISTICS];
        bag_describe(&bags[0], &bags[1], values.count, described);
        array_sort(&values, compare_values);
        for (int statistic = STATISTIC_MIN; statistic <= STATISTIC_P99; statistic++)
            assert_int_equal((int64_t)described[statistic],
                             percentile_of_sorted(values.items, values.count, percents[statistic]));
        bag_free(&bags[0]);
        bag_free(&bags[1]);
        array_free(&values);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(many_jobs_give_what_one_does_and_the_sums_hold),
        cmocka_unit_test(updates_give_what_a_fresh_pass_does_and_mark_just_the_changed_rows),
        cmocka_unit_test(work_follows_the_new_data_and_the_range),
        cmocka_unit_test(a_bag_gives_the_percentiles_of_a_sorted_list),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
