/* Turns tallies into the values of the table. */
#include "analysis/stats/measuring.h"
#include "base/error.h"

#include <errno.h>
#include <math.h>

#define PART_PREFIX "category."

static void choose_defaults(const struct measure *measure, unsigned shown[COLUMN_IDS])
{
    const struct capture_series *series = measure->series;
    enum stats_view view = measure->query->view;
    bool adds_up = view == VIEW_STACKS || (view == VIEW_FLAT && measure->query->by == BY_THREAD && series);
    shown[COLUMN_COUNT] = shown[COLUMN_TOTAL] = view == VIEW_STACKS ? IN_DATA : IN_TEXT | IN_DATA;
    shown[COLUMN_HITS] = adds_up ? IN_TEXT | IN_DATA : IN_DATA;
    shown[COLUMN_SELF] = IN_TEXT | IN_DATA;
    shown[COLUMN_UNFINISHED] = IN_DATA;
    if (series && series->is.is_heap) {
        shown[COLUMN_LIVE] = IN_TEXT | IN_DATA;
        shown[COLUMN_LIVE_COUNT] = IN_DATA;
        shown[COLUMN_NET] =
            measure->query->by == BY_ZONE || measure->query->by == BY_FRAME ? IN_TEXT | IN_DATA : IN_DATA;
    }
    /* Samples all weigh about the same. */
    if ((!series || series->is.weights_last) && measure->query->by != BY_FRAME && !measure->options.wanted) {
        shown[column_of(OF_CALLS, STATISTIC_MIN)] = IN_DATA;
        shown[column_of(OF_CALLS, STATISTIC_MEAN)] = shown[column_of(OF_CALLS, STATISTIC_MAX)] =
            view == VIEW_STACKS || view == VIEW_OBJECTS ? IN_DATA : IN_TEXT | IN_DATA;
    }
}

/* What a column's tallies must be divided by, since weights with fractions are stored as whole numbers. */
static long double divisor_of(const struct measure *measure, enum column_id id)
{
    if (!measure->series || !measure->series->is.decimals ||
        strcmp(column_catalog[id].unit, UNIT_OF_SERIES) != 0)
        return 1;
    return series_divisor(&measure->series->is);
}

void publish_columns(struct measure *measure)
{
    unsigned shown[COLUMN_IDS] = {0};
    bool wanted[COLUMN_IDS] = {0};
    choose_defaults(measure, shown);
    if (measure->options.wanted)
        memcpy(wanted, measure->options.wanted, sizeof wanted);
    columns_mark_wanted(measure->query, wanted);
    measure->wants_frees = shown[COLUMN_LIVE];
    for (enum column_id id = 0; id < COLUMN_OLD; id++) {
        enum population population = column_population(id);
        if (!shown[id] && !(wanted[id] && population != POPULATIONS))
            continue;
        bool is_real = false;
        if (population != POPULATIONS) {
            enum statistic statistic = column_statistic(id);
            measure->wants_calls |= population == OF_CALLS;
            measure->wants_distributions[population] |= population != OF_CALLS || statistic > STATISTIC_MAX;
            measure->wants_frame_distributions |= population != OF_CALLS;
            is_real = (statistic == STATISTIC_MEAN || statistic == STATISTIC_STDDEV) &&
                      (population == OF_FRAME_COUNTS || strcmp(measure->stats.unit, "ns") != 0);
        }
        stats_add_column(&measure->stats, &column_catalog[id], id, is_real || divisor_of(measure, id) > 1,
                         shown[id]);
    }
    measure->wants_call_sums =
        measure->wants_calls && (measure->series || !measure->wants_distributions[OF_CALLS]);
}

static void describe(const struct measure *measure, struct distribution_scratch *scratch, uint32_t row,
                     enum population population, long double out[STATISTICS])
{
    const struct stats_row *of = &measure->table->rows.items[row];
    bool is_one_frame = measure->stats.by == BY_FRAME && (of->group || stats_is_group(of));
    distribution_describe(tallies_distribution(&measure->lasting, row, population),
                          tallies_distribution(&measure->provisional, row, population), scratch,
                          population == OF_CALLS || is_one_frame ? 0 : measure->stats.frames.count, out);
    struct call_sums calls = tallies_calls(&measure->lasting, row);
    call_sums_add(&calls, tallies_calls(&measure->provisional, row));
    if (population == OF_CALLS && calls.count) {
        out[STATISTIC_MEAN] = (long double)calls.amount / calls.count;
        out[STATISTIC_MIN] = ~calls.inverted_min;
        out[STATISTIC_MAX] = calls.max;
    }
}

static int column_of_part(struct measure *measure, const struct stats_row *part)
{
    struct stats *stats = &measure->stats;
    const char *category = part->name ? stats_text(measure->table, part->name) : "none";
    char *name = string_format(PART_PREFIX "%s", category);
    int column = stats_column(stats, name);
    if (column < 0) {
        char *meaning = part->name ? string_format("the part of the total that has the category %s", category)
                                   : string_copy("the part of the total that has no category");
        column =
            stats_add_column(stats, &(struct judder_column){0, name, UNIT_OF_SERIES, "categories", meaning},
                             COLUMN_PART, divisor_of(measure, COLUMN_TOTAL) > 1, IN_TEXT | IN_DATA);
        free(meaning);
    }
    free(name);
    return column;
}

/* A diff marks its rows itself, once it has compared the sides. */
static void set_value(struct measure *measure, uint32_t id, int column, long double value)
{
    if (measure->options.diff)
        stats_column_set(&measure->stats.columns.items[column], id, value);
    else
        stats_set(&measure->stats, id, column, value);
}

static void describe_cell(struct stats *table, struct stats_row *cell)
{
    const struct stats_row *overall = &table->rows.items[cell->overall];
    cell->category = table->by == BY_CATEGORY ? table->rows.items[cell->group].name : overall->category;
    cell->file = overall->file;
    cell->line = overall->line;
}

static void publish_row(struct measure *measure, struct distribution_scratch *scratch, uint32_t id)
{
    struct stats *stats = &measure->stats;
    struct stats_row *row = &measure->table->rows.items[id];
    int64_t sums[COLUMN_DISTRIBUTIONS];
    bool is_present = id == ALL_ROWS;
    for (enum column_id of = 0; of < COLUMN_DISTRIBUTIONS; of++) {
        sums[of] = tallies_sum(&measure->lasting, id, of) + tallies_sum(&measure->provisional, id, of);
        is_present |= sums[of] != 0;
    }
    bool *presence = measure->options.diff ? &row->is_on_side[measure->options.side] : &row->is_present,
         was_present = *presence;
    *presence = is_present;
    if (row->label.kind == ROW_PART) {
        if (is_present || was_present)
            set_value(measure, row->parent, column_of_part(measure, row),
                      is_present ? sums[COLUMN_TOTAL] / divisor_of(measure, COLUMN_TOTAL) : NAN);
        return;
    }
    if (is_present != was_present && !measure->options.diff)
        row->version = stats->version;
    if (row->group && is_present)
        describe_cell(measure->table, row);
    long double described[STATISTICS] = {0};
    enum population last = POPULATIONS;
    for (int column = 0; column < (int)stats->columns.count && stats->columns.items[column].id != COLUMN_PART;
         column++) {
        enum column_id of = stats->columns.items[column].id;
        if (column_population(of) != last && column_population(of) != POPULATIONS)
            describe(measure, scratch, id, last = column_population(of), described);
        set_value(measure, id, column,
                  (of < COLUMN_DISTRIBUTIONS ? sums[of] : described[column_statistic(of)]) /
                      divisor_of(measure, of));
    }
}

/* Threads get their names late, and finish. */
static void follow_threads(struct measure *measure)
{
    struct stats *stats = &measure->stats;
    if (stats->by != BY_THREAD && stats->by != BY_HOLDER)
        return;
    array_each (row, &stats->rows) {
        struct stats_row now = row->group ? stats->rows.items[row->group] : *row;
        if (stats_is_group(row) && row->label.number) {
            const struct track *track = &measure->capture->tracks.items[row->label.number].is;
            now.is_inactive = track->has_ended;
            now.name = measure_text(measure, track->name);
            row->version = now.name != row->name ? stats->version : row->version;
            row->name = now.name;
            row->tid = track->tid;
        }
        row->version = now.is_inactive != row->is_inactive ? stats->version : row->version;
        row->is_inactive = now.is_inactive;
    }
}

static void count_cut_stacks(struct stats *stats)
{
    uint32_t cut = intern_find(&stats->texts, LABEL_CUT);
    stats->cut_stacks = 0;
    for (uint32_t id = 1; cut && !stats->is_zones && id < stats->rows.count; id++) {
        const struct stats_row *row = &stats->rows.items[id];
        if (row->name == cut && row->depth == 1 && row->is_present && !row->group &&
            row->label.kind != ROW_CALLER)
            stats->cut_stacks += (uint64_t)stats_get(stats, id, COLUMN_COUNT);
    }
}

void publish_rows(struct measure *measure, bool has_other_frames)
{
    struct stats *stats = &measure->stats;
    tallies_note_change(&measure->lasting, ALL_ROWS);
    array_each (row, &measure->provisional.changed)
        tallies_note_change(&measure->lasting, *row);
    for (uint32_t row = 0;
         has_other_frames && measure->wants_frame_distributions && row < measure->table->rows.count; row++)
        tallies_note_change(&measure->lasting, row);
    struct distribution_scratch scratch = {0};
    array_each (row, &measure->lasting.changed)
        publish_row(measure, &scratch, *row);
    distribution_scratch_free(&scratch);
    tallies_forget_changes(&measure->lasting);
    follow_threads(measure);
    count_cut_stacks(stats);
    if (stats_get(stats, ALL_ROWS, COLUMN_UNFINISHED) > 0)
        stats->columns.items[COLUMN_UNFINISHED].shown |= IN_TEXT;
}
