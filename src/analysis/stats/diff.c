#include "analysis/stats/diff.h"

#include "analysis/query/coverage.h"
#include "base/error.h"
#include "capture/read/series_reader.h"

#include <errno.h>
#include <math.h>

enum {
    FIGURES = COLUMN_NOISE_LEVEL - COLUMN_OLD, /* old, new, delta and percent */
    NOISE_COLUMN = FIGURES,
    STANDARD_ERRORS = 3,
};

/* So large a change needs only to be certain, however much the frames vary. */
#define LARGE_CHANGE 0.1L

/* The frames whose variation is the column's noise. POPULATIONS where it has none that is known. */
static enum population noise_population(enum column_id id)
{
    enum population population = column_population(id);
    if (population == POPULATIONS)
        return id == COLUMN_TOTAL   ? OF_FRAME_TOTALS
               : id == COLUMN_SELF  ? OF_FRAME_SELVES
               : id == COLUMN_COUNT ? OF_FRAME_COUNTS
                                    : POPULATIONS;
    enum statistic statistic = column_statistic(id);
    return statistic == STATISTIC_MEAN || statistic == STATISTIC_P50 ? population : POPULATIONS;
}

static const enum statistic noise_statistics[] = {STATISTIC_P25, STATISTIC_P75, STATISTIC_STDDEV};

static long double side_value(const struct diff *diff, enum side side, uint32_t row, int column)
{
    bool has_value = column >= 0 && diff->stats.rows.items[row].is_on_side[side];
    return has_value ? stats_get(measure_stats(diff->measures[side]), row, column) : NAN;
}

/* Adds four columns, unless it has them, and returns the position of the first. */
static int add_figures(struct stats *stats, const struct stats_column *base, bool is_main, bool is_real)
{
    is_real |= stats->is_per_frame && column_population(base->id) == POPULATIONS &&
               strcmp(base->is->unit, "ns") != 0;
    int first = -1;
    for (int figure = 0; figure < FIGURES; figure++) {
        struct judder_column column = column_catalog[COLUMN_OLD + figure];
        bool is_percent = COLUMN_OLD + figure == COLUMN_PERCENT;
        char *name = string_format("%s%s", base->is->name, column_diff_suffixes[figure]);
        char *meaning = string_format("%s, as %s", base->is->meaning, column.name);
        if (!is_main)
            column = (struct judder_column){0, name, column.unit, base->is->category, meaning};
        column.unit = is_percent ? column.unit : base->is->unit;
        unsigned shown = is_main                                 ? IN_TEXT | IN_DATA
                         : base->id != COLUMN_SELF || is_percent ? 0
                         : COLUMN_OLD + figure == COLUMN_DELTA   ? IN_TEXT | IN_DATA
                                                                 : IN_DATA;
        int position = stats_column(stats, column.name);
        position = position >= 0 ? position
                                 : stats_add_column(stats, &column, base->id, is_real || is_percent, shown);
        first = figure ? first : position;
        free(name);
        free(meaning);
    }
    return first;
}

/* A row that one side lacks has nothing there, but no calls to describe. */
static void compare_column(struct diff *diff, const struct stats_column *base, bool is_main)
{
    struct stats *stats = &diff->stats;
    int columns[SIDES];
    bool is_real = base->is_real;
    enum population population = column_population(base->id);
    for (enum side side = 0; side < SIDES; side++) {
        const struct stats *own = measure_stats(diff->measures[side]);
        columns[side] = stats_column(own, base->is->name);
        is_real |= columns[side] >= 0 && own->columns.items[columns[side]].is_real;
    }
    int first = add_figures(stats, base, is_main, is_real);
    for (uint32_t row = 0; row < stats->rows.count; row++) {
        for (enum side side = 0; side < SIDES; side++) {
            long double value = side_value(diff, side, row, columns[side]);
            value = isnan(value) && population != OF_CALLS ? 0 : value;
            stats_set(stats, row, first + (int)side,
                      stats->is_per_frame && population == POPULATIONS
                          ? value / stats->sides[side].frames.count
                          : value);
        }
        long double old = stats_get(stats, row, first), delta = stats_get(stats, row, first + 1) - old;
        stats_set(stats, row, first + 2, delta);
        stats_set(stats, row, first + 3, 100 * delta / fabsl(old));
    }
}

/* A delta must be unlikely by chance, and also stand out from the spread of ordinary frames: with many
 * frames, the first alone would mark every drift of the machine. */
static void judge_noise(struct diff *diff, enum population population)
{
    struct stats *stats = &diff->stats;
    int columns[SIDES][COUNT_OF(noise_statistics)];
    for (enum side side = 0; side < SIDES; side++)
        for (size_t i = 0; i < COUNT_OF(noise_statistics); i++)
            columns[side][i] = stats_column(measure_stats(diff->measures[side]),
                                            column_catalog[column_of(population, noise_statistics[i])].name);
    for (uint32_t row = 0; row < stats->rows.count; row++) {
        long double spread = 0, variances[SIDES], counts[SIDES];
        for (enum side side = 0; side < SIDES; side++) {
            long double values[COUNT_OF(noise_statistics)];
            for (size_t i = 0; i < COUNT_OF(noise_statistics); i++)
                values[i] = fmaxl(side_value(diff, side, row, columns[side][i]), 0);
            counts[side] = population == OF_CALLS ? side_value(diff, side, row, COLUMN_COUNT)
                                                  : stats->sides[side].frames.count;
            variances[side] = counts[side] > 1 ? values[2] * values[2] : NAN;
            spread = MAX(spread, values[1] - values[0]);
        }
        long double squared_error = 0;
        for (enum side side = 0; side < SIDES;
             side++) /* a single frame is taken to vary as the other side does */
            squared_error += (isnan(variances[side]) ? variances[!side] : variances[side]) / counts[side];
        long double least = MIN(spread, LARGE_CHANGE * stats_get(stats, row, SIDE_OLD)),
                    chance = STANDARD_ERRORS * sqrtl(squared_error);
        stats_set(stats, row, NOISE_COLUMN, chance < least ? least : chance);
    }
}

static int join(struct diff *diff)
{
    struct stats *stats = &diff->stats;
    const struct stats *new_stats = measure_stats(diff->measures[SIDE_NEW]);
    int compared = stats_find_column(new_stats, stats->compared);
    if (compared < 0)
        return fail(compared, "--compare: %s", error_message());
    const struct stats_column *main = &new_stats->columns.items[compared];
    array_each (row, &stats->rows)
        row->is_present = row->is_on_side[SIDE_OLD] || row->is_on_side[SIDE_NEW];
    compare_column(diff, main, true);
    if (stats->columns.count == NOISE_COLUMN) {
        struct judder_column noise = column_catalog[COLUMN_NOISE_LEVEL];
        noise.unit = main->is->unit;
        stats_add_column(stats, &noise, main->id, stats->columns.items[0].is_real, IN_DATA);
    }
    enum population population = diff->takes_totals ? POPULATIONS : noise_population(main->id);
    if (population == OF_CALLS || (population != POPULATIONS && stats->is_per_frame))
        judge_noise(diff, population);
    for (enum side side = 0; side < SIDES; side++)
        array_each (column, &measure_stats(diff->measures[side])->columns)
            if ((column_population(column->id) == POPULATIONS || diff->named[column->id]) &&
                (side == SIDE_OLD || column->id == COLUMN_PART))
                compare_column(diff, column, false);
    return 0;
}

static void describe_side(struct diff *diff, enum side side)
{
    struct stats_side *own = &diff->stats.sides[side];
    const struct capture *capture = diff->captures[side];
    own->frames = frame_range_of(&diff->selections[side]);
    own->durations.count = 0;
    selection_sorted_durations(&diff->selections[side], &own->durations);
    own->title = stats_keep(&diff->stats, measure_stats(diff->measures[side])->title);
    own->file = stats_keep(&diff->stats, capture->path);
}

static int select_sides(struct diff *diff)
{
    int rc = 0;
    for (enum side side = 0; rc >= 0 && side < SIDES; side++) {
        selection_free(&diff->selections[side]);
        rc = selection_make(&diff->selections[side], diff->captures[side], &diff->queries[side], true);
    }
    return rc;
}

static int measure_sides(struct diff *diff)
{
    int rc = 0;
    for (enum side side = 0; rc >= 0 && side < SIDES; side++) {
        if (diff->stats.is_per_frame && !diff->takes_totals)
            selection_keep_to_frames(&diff->selections[side]);
        rc = measure_update(diff->measures[side], &diff->selections[side]);
        describe_side(diff, side);
        diff->stats.covers = MAX(side ? diff->stats.covers : 0, measure_stats(diff->measures[side])->covers);
    }
    diff->stats.frames = diff->stats.sides[SIDE_NEW].frames;
    diff->stats.is_partial = measure_stats(diff->measures[SIDE_OLD])->is_partial ||
                             measure_stats(diff->measures[SIDE_NEW])->is_partial;
    return rc < 0 ? rc : join(diff);
}

static int start_sides(struct diff *diff, const struct query *query, const char *compared)
{
    const char *series = measure_series_name(diff->captures[SIDE_NEW], query);
    const struct capture_series *found = capture_find_series(diff->captures[SIDE_NEW], series);
    /* What is live at one moment does not accrue frame by frame. */
    bool is_per_frame = diff->selections[SIDE_OLD].numbers.count &&
                        diff->selections[SIDE_NEW].numbers.count &&
                        !(found && (found->view == HEAP_PEAK || found->view == HEAP_LEAKS));
    /* What a thinned capture has kept is mostly spikes, so its totals compare better, though without noise.
     */
    diff->takes_totals = column_population(column_find(compared)) == POPULATIONS &&
                         (selection_has_totals(&diff->selections[SIDE_OLD]) ||
                          selection_has_totals(&diff->selections[SIDE_NEW]));
    enum population population = diff->takes_totals ? POPULATIONS : noise_population(column_find(compared));
    bool wanted[COLUMN_IDS] = {0};
    for (size_t i = 0; (population == OF_CALLS || (population != POPULATIONS && is_per_frame)) &&
                       i < COUNT_OF(noise_statistics);
         i++)
        wanted[column_of(population, noise_statistics[i])] = true;
    int rc = 0;
    for (enum side side = 0; rc >= 0 && side < SIDES; side++)
        rc = measure_start(&diff->measures[side], diff->captures[side], &diff->queries[side],
                           (struct measure_options){series, true, wanted, 0, &diff->stats, side});
    if (rc < 0)
        return rc;
    const struct stats *old = measure_stats(diff->measures[SIDE_OLD]),
                       *new_stats = measure_stats(diff->measures[SIDE_NEW]);
    if (strcmp(old->unit, new_stats->unit) != 0)
        return fail(-EINVAL, "%s are in %s in %s, but in %s in %s", series, old->unit,
                    diff->captures[SIDE_OLD]->path, new_stats->unit, diff->captures[SIDE_NEW]->path);
    char *title = string_format("%s against %s", new_stats->title, old->title);
    stats_start(&diff->stats, title, series, old->unit);
    free(title);
    diff->stats.view = old->view;
    diff->stats.by = old->by;
    diff->stats.is_zones = old->is_zones;
    diff->stats.is_diff = true;
    diff->stats.is_per_frame = is_per_frame;
    diff->stats.compared = stats_keep(&diff->stats, compared);
    return 0;
}

int diff_start(struct diff *diff, struct capture *old_capture, struct capture *new_capture,
               const struct query *query)
{
    *diff = (struct diff){.captures = {old_capture, new_capture}, .queries = {*query, *query}};
    if (query->by == BY_FRAME)
        return fail(-EINVAL, "the frames of two sides do not pair up; compare ranges of them with "
                             "--old-frames and --new-frames");
    for (enum side side = 0; side < SIDES; side++) {
        const struct frame_choice *range = &query->side_frames[side];
        diff->queries[side].has_frame_range |= range->is_given;
        diff->queries[side].first_frame = range->is_given ? range->first : query->first_frame;
        diff->queries[side].last_frame = range->is_given ? range->last : query->last_frame;
    }
    columns_mark_wanted(query, diff->named);
    int rc = select_sides(diff);
    rc = rc < 0 ? rc : start_sides(diff, query, query->compare ? query->compare : "total");
    rc = rc < 0 ? rc : measure_sides(diff);
    /* A name may well exist on one side only. */
    return rc < 0 || measure_check_names(diff->measures[SIDE_OLD]) >= 0
               ? rc
               : measure_check_names(diff->measures[SIDE_NEW]);
}

int diff_update(struct diff *diff)
{
    int rc = select_sides(diff);
    return rc < 0 ? rc : measure_sides(diff);
}

void diff_free(struct diff *diff)
{
    stats_free(&diff->stats);
    for (enum side side = 0; side < SIDES; side++) {
        measure_free(diff->measures[side]);
        selection_free(&diff->selections[side]);
    }
}
