/* The fast paths of the statistics, which are jobs on several cores, updates and packed distributions, each
 * give what one plain pass gives. tests/analysis/test_views.py holds that pass against a calculation of its
 * own.
 */
#include "analysis/query/percentile.h"
#include "support/same_stats.h"

#include "analysis/stats/diff.h"
#include "support/growing_capture.h"

#include <limits.h>
#include <unistd.h>

enum {
    SEEDS = 120
};

static void make_query(uint64_t *random, struct query *query)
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
        make_query(&growing.random, &query);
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
        make_query(&growing.random, &query);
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

static struct diff *diff_now(struct capture *old_capture, struct capture *new_capture,
                             const struct query *query)
{
    struct diff *diff = memory_zeroed(1, sizeof *diff);
    if (diff_start(diff, old_capture, new_capture, query) < 0)
        fail_msg("%s", error_message());
    return diff;
}

/* Returns the number of its rows. */
static size_t assert_side(struct diff *diff, enum side side)
{
    struct measure *alone;
    assert_int_equal(measure_start(&alone, diff->captures[side], &diff->queries[side],
                                   (struct measure_options){.joins_threads_by_name = true}),
                     0);
    assert_int_equal(measure_update(alone, &diff->selections[side]), 0);
    const struct stats *own = measure_stats(alone);
    struct stats joined;
    stats_copy(&joined, &diff->stats);
    uint32_t *adopted = memory_zeroed(own->rows.count, sizeof *adopted);
    size_t present = 0, on_side = 0;
    for (uint32_t id = 0; id < own->rows.count; id++) {
        adopted[id] = stats_adopt(&joined, own, id, adopted);
        if (!own->rows.items[id].is_present || own->rows.items[id].label.kind == ROW_PART)
            continue;
        present++;
        assert_true(joined.rows.items[adopted[id]].is_on_side[side]);
        long double frames = joined.is_per_frame ? joined.sides[side].frames.count : 1;
        assert_true(fabsl(stats_get(&joined, adopted[id], (int)side) -
                          stats_get(own, id, COLUMN_TOTAL) / frames) <= 0.5L);
    }
    array_each (row, &joined.rows)
        on_side += row->is_on_side[side] && row->label.kind != ROW_PART;
    assert_int_equal(on_side, present);
    free(adopted);
    stats_free(&joined);
    measure_free(alone);
    return present;
}

static void the_sides_of_a_diff_share_rows_and_keep_their_own_figures(void **state)
{
    (void)state;
    size_t rows = 0;
    for (uint64_t seed = 0; seed < SEEDS / 4; seed++) {
        struct growing sides[SIDES];
        struct capture *captures[SIDES];
        for (enum side side = 0; side < SIDES; side++) {
            growing_start(&sides[side], SIDES * seed + side, false);
            growing_step(&sides[side]);
            growing_step(&sides[side]);
            captures[side] = open_capture(sides[side].fd);
        }
        struct query query = {0};
        options[0] = 0;
        choose(&sides->random, &query, "of", (const char *[]){"zones", "zones", "waits", "allocs"}, 4);
        choose(&sides->random, &query, "view", (const char *[]){"flat", "tree", "bottom-up", "objects"}, 4);
        choose(&sides->random, &query, "by", (const char *[]){NULL, "thread", "category"}, 3);
        struct diff *diff = diff_now(captures[SIDE_OLD], captures[SIDE_NEW], &query);
        for (enum side side = 0; side < SIDES; side++) {
            growing_step(&sides[side]);
            growing_finish(&sides[side]);
            capture_update(captures[side], INT_MAX);
            assert_int_equal(diff_update(diff), 0);
            rows += assert_side(diff, SIDE_OLD) + assert_side(diff, SIDE_NEW);
        }
        diff_free(diff);
        free(diff);
        query_free(&query);
        for (enum side side = 0; side < SIDES; side++) {
            capture_close(captures[side]);
            close(sides[side].fd);
        }
    }
    assert_true(rows > 10 * SEEDS);
}

/* Each name has one zone in each of two frames, far apart. That is too many for a worker to keep its tree. */
static void very_many_names_keep_their_figures(void **state)
{
    (void)state;
    enum {
        NAMES = 70000,
        ZONES_PER_FRAME = 700
    };
    int fd = memory_file();
    struct writer *writer = writer_open(fd, "test", 1);
    writer_add_track(writer, (struct track){TRACK_THREAD, .tid = 1, .name = writer_text(writer, "main")});
    int64_t now_ns = 0;
    for (int zone = 0; zone <= 2 * NAMES; zone++) {
        if (zone % ZONES_PER_FRAME == 0)
            writer_event(writer, &(struct event){EVENT_MARK, 1, .time_ns = now_ns});
        char name[16];
        snprintf(name, sizeof name, "%d", 1 + zone % NAMES);
        uint32_t operations[] = {writer_site(writer, (struct site){.name = writer_text(writer, name)}),
                                 ZONE_END};
        int64_t times[] = {now_ns, now_ns + (int64_t)(1 + zone % NAMES) * (1 + zone / NAMES)};
        writer_zones(writer, 1, operations, times, zone < 2 * NAMES ? 2 : 0);
        now_ns = times[1];
    }
    writer_close(writer, now_ns);
    struct capture *capture = open_capture(fd);
    struct query query = {0};
    assert_int_equal(query_set(&query, "columns", "p50,frame_max"), 0);
    struct measure *measure = measure_now(capture, &query, 0);
    const struct stats *stats = measure_stats(measure);
    assert_int_equal(stats->rows.count, 1 + NAMES);
    for (uint32_t id = 1; id < stats->rows.count; id++) {
        long first_ns = strtol(stats_text(stats, stats->rows.items[id].name), NULL, 10);
        assert_int_equal((long)stats_get(stats, id, COLUMN_TOTAL), 3 * first_ns);
        assert_int_equal((long)stats_get(stats, id, stats_column(stats, "p50")), first_ns);
        assert_int_equal((long)stats_get(stats, id, stats_column(stats, "frame_max")), 2 * first_ns);
    }
    measure_free(measure);
    query_free(&query);
    capture_close(capture);
    close(fd);
}

/* By all threads of this process so far. */
static uint64_t bytes_read(void)
{
    char line[64];
    FILE *io = fopen("/proc/self/io", "re");
    assert_true(io && fgets(line, sizeof line, io));
    fclose(io);
    return strtoull(line + strlen("rchar:"), NULL, 10);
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
        uint64_t live_bytes = 0;
        for (int step = 0; step <= STEPS; step++) {
            (step < STEPS ? growing_step : growing_finish)(&growing);
            capture_update(capture, 99);
            uint64_t before = bytes_read();
            update(live, capture, &query);
            live_bytes += bytes_read() - before;
        }
        uint64_t before = bytes_read();
        struct measure *whole = measure_now(capture, &query, 0);
        uint64_t whole_bytes = bytes_read() - before;
        assert_int_equal(query_set(&query, "frames", "300-305"), 0);
        struct measure *range = measure_now(capture, &query, 0);
        uint64_t range_bytes = bytes_read() - before - whole_bytes;
        /* Starting afresh each time would be STEPS / 2 times the whole. */
        assert_in_range(live_bytes, whole_bytes, 5 * whole_bytes);
        assert_in_range(range_bytes, 1, whole_bytes / 10);
        measure_free(live);
        measure_free(whole);
        measure_free(range);
        query_free(&query);
        capture_close(capture);
        close(growing.fd);
    }
}

static void a_distribution_gives_the_percentiles_of_a_sorted_list(void **state)
{
    (void)state;
    static const unsigned percents[] = {[STATISTIC_MAX] = 100, 25, 50, 75, 90, 95, 99};
    for (uint64_t seed = 0; seed < 60; seed++) {
        uint64_t random = seed, zeros = random_magnitude(&random, 8);
        unsigned bits = 1 + (unsigned)random_below(&random, 60);
        distribution_array parts = {0};
        struct distribution_scratch scratch = {0};
        i64_array values = {0};
        array_extend(&parts, 3);
        array_extend(&values, zeros);
        for (uint64_t left = 1 + random_magnitude(&random, 14); left; left--) {
            int64_t value = (int64_t)random_magnitude(&random, bits) + (seed % 5 ? 0 : LIST_MARK - 2);
            uint64_t count = random_below(&random, 16) ? 1 : random_magnitude(&random, 8);
            if (count == 1)
                distribution_add(&parts.items[left % 3], &scratch, value);
            else
                distribution_add_many(&parts.items[left % 3], &scratch, value, count);
            for (; count; count--)
                array_push(&values, value);
        }
        if (seed % 2)
            distribution_shorten(&parts.items[2], &scratch);
        distribution_merge(&parts.items[0], &scratch, &parts.items[2]);
        long double described[STATISTICS];
        distribution_describe(&parts.items[0], &parts.items[1], &scratch, values.count, described);
        array_sort(&values, compare_values);
        for (int statistic = STATISTIC_MIN; statistic <= STATISTIC_P99; statistic++)
            assert_int_equal((int64_t)described[statistic],
                             percentile_of_sorted(values.items, values.count, percents[statistic]));
        distributions_free(&parts);
        distribution_scratch_free(&scratch);
        array_free(&values);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(many_jobs_give_what_one_does_and_the_sums_hold),
        cmocka_unit_test(updates_give_what_a_fresh_pass_does_and_mark_just_the_changed_rows),
        cmocka_unit_test(the_sides_of_a_diff_share_rows_and_keep_their_own_figures),
        cmocka_unit_test(very_many_names_keep_their_figures),
        cmocka_unit_test(work_follows_the_new_data_and_the_range),
        cmocka_unit_test(a_distribution_gives_the_percentiles_of_a_sorted_list),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
