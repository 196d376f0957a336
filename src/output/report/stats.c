#include "output/report/stats.h"

#include "analysis/stats/measure.h"
#include "base/error.h"

#include <errno.h>
#include <math.h>

enum {
    FLAT_TEXT_ROWS = 30,
    TREE_TEXT_ROWS = 60,
    GROUP_TEXT_ROWS = 16,
};

static void show(shown_array *shown, struct shown_column column)
{
    array_each (earlier, shown)
        if (earlier->position == column.position && earlier->id == column.id) {
            earlier->is_optional &= column.is_optional;
            return;
        }
    array_push(shown, column);
}

/* Whether these statistics can show a column that is worked out when a row is written. */
static bool can_derive(const struct stats *stats, enum column_id id)
{
    if (id <= COLUMN_ONLY)
        return stats->is_diff;
    if (id <= COLUMN_TOTAL_PERCENT)
        return !stats->is_diff && !stats->is_own;
    if (id == COLUMN_CATEGORY || id == COLUMN_MODULE)
        return !stats->is_own &&
               (id == COLUMN_CATEGORY ? stats->is_zones && stats->by != BY_CATEGORY : !stats->is_zones);
    return id >= COLUMN_KIND || !stats->is_own;
}

static bool has_one_sided_rows(const struct stats *stats)
{
    array_each (row, &stats->rows)
        if (row->is_on_side[SIDE_OLD] != row->is_on_side[SIDE_NEW])
            return true;
    return false;
}

static void show_defaults(const struct report *report, const struct stats *stats, enum row_set set,
                          shown_array *shown)
{
    bool is_text = report_is(report, FORMAT_TEXT), is_of_groups = set == ROWS_OF_GROUPS;
    int sorted_by = report->query->sort ? stats_column(stats, report->query->sort) : -1;
    for (int position = 0; position < (int)stats->columns.count; position++) {
        const struct stats_column *column = &stats->columns.items[position];
        bool is_measured = !stats->is_diff && !stats->is_own,
             is_detail = is_measured && column_population(column->id) != POPULATIONS;
        bool says_little =
            is_text && is_of_groups &&
            (is_detail || column->id == COLUMN_SELF || column->id == COLUMN_HITS) && position != 0 &&
            (is_measured ? stats->view != VIEW_STACKS : position > COLUMN_NOISE_LEVEL - COLUMN_OLD);
        if ((column->shown & (is_text ? IN_TEXT : IN_DATA) && !says_little) || position == sorted_by)
            show(shown, (struct shown_column){position, column->id, is_detail && position != sorted_by});
        if (is_text && is_measured && column->id == COLUMN_SELF && report->query->unit != UNIT_PERCENT)
            show(shown,
                 (struct shown_column){-1,
                                       is_of_groups || stats->view == VIEW_TREE || stats->view == VIEW_OBJECTS
                                           ? COLUMN_TOTAL_PERCENT
                                           : COLUMN_SELF_PERCENT,
                                       true});
        if (stats->is_diff && !strcmp(column->is->name, "noise"))
            show(shown, (struct shown_column){-1, COLUMN_SIGNIFICANT, false});
    }
    if (stats->is_diff && (!is_text || has_one_sided_rows(stats)))
        show(shown, (struct shown_column){-1, COLUMN_ONLY, false});
    for (enum column_id id = COLUMN_CATEGORY; !is_text && !is_of_groups && id <= COLUMN_LINE; id++)
        if (can_derive(stats, id))
            show(shown, (struct shown_column){-1, id, false});
}

/* A word is a column, a category or "all". In a diff, "p99" stands for its old, new, delta and percent. */
static int show_word(const struct stats *stats, const char *word, shown_array *shown)
{
    /* What tells the rows apart is always shown. */
    bool is_known =
        !strcmp(word, "name") || !strcmp(word, "path") || !strcmp(word, grouping_names[stats->by]);
    for (int position = 0; position < (int)stats->columns.count; position++) {
        const struct stats_column *column = &stats->columns.items[position];
        if (column_is_meant(column->is, word) ||
            (stats->is_diff && strcmp(column->is->category, "diff") != 0 &&
             !strcmp(column_catalog[column->id].name, word))) {
            show(shown, (struct shown_column){position, column->id, false});
            is_known = true;
        }
    }
    for (enum column_id id = COLUMN_SIGNIFICANT; id < COLUMN_IDS; id++) {
        if (can_derive(stats, id) && column_is_meant(&column_catalog[id], word)) {
            show(shown, (struct shown_column){-1, id, false});
            is_known = true;
        }
    }
    return is_known || stats_find_column(stats, word) >= 0 ? 0
                                                           : fail(-ENOENT, "--columns: %s", error_message());
}

static int choose_columns(const struct report *report, const struct stats *stats, enum row_set set,
                          shown_array *shown)
{
    const struct query *query = report->query;
    int rc = 0;
    shown->count = 0;
    if (!query->columns.count || query->keeps_default_columns)
        show_defaults(report, stats, set, shown);
    for (size_t i = 0; rc >= 0 && i < query->columns.count; i++)
        rc = show_word(stats, query->columns.items[i], shown);
    return rc;
}

static void write_json_heading(struct report *report, const struct stats *stats)
{
    struct json *json = report_json(report);
    json_string(json, "title", stats->title);
    json_string(json, "view", view_names[stats->view]);
    if (!stats->is_own) {
        const char *unit;
        stats_scale(stats, report->query, stats->is_diff ? 0 : COLUMN_TOTAL, &unit);
        json_string(json, "of", stats->series);
        json_string(json, "unit", unit);
    }
    json_bool(json, "diff", stats->is_diff);
    if (stats->is_partial)
        json_bool(json, "partial", true);
    if (stats->frames.count && !stats->is_diff) {
        json_integer(json, "frames", (int64_t)stats->frames.count);
        json_integer(json, "first_frame", (int64_t)stats->frames.first);
        json_integer(json, "last_frame", (int64_t)stats->frames.last);
    }
    if (stats->is_own || stats->is_diff)
        return;
    for (int column = 0;
         column < (int)stats->columns.count && stats->columns.items[column].id < COLUMN_DISTRIBUTIONS;
         column++)
        if (column != COLUMN_HITS && column != COLUMN_SELF)
            stats_json_overall(report, stats, stats->columns.items[column].is->name, column);
    json_integer(json, "cut_stacks", (int64_t)stats->cut_stacks);
}

static void write_text_heading(struct report *report, const struct stats *stats, bool has_rows)
{
    const struct frame_range *frames = &stats->frames;
    char range[96] = "";
    if (frames->count == 1)
        snprintf(range, sizeof range, ", frame %zu", frames->first);
    else if (frames->count && frames->count == frames->last - frames->first + 1)
        snprintf(range, sizeof range, ", frames %zu-%zu", frames->first, frames->last);
    else if (frames->count)
        snprintf(range, sizeof range, ", %s of the frames %zu-%zu", spell_count(frames->count).text,
                 frames->first, frames->last);
    if (stats->is_own) {
        report_line(report, "%s%s", stats->title, range);
        return;
    }
    long double count = stats_get(stats, ALL_ROWS, COLUMN_COUNT),
                total = stats_get(stats, ALL_ROWS, COLUMN_TOTAL);
    bool is_plain = strcmp(stats->unit, "ns") != 0 && strcmp(stats->unit, "bytes") != 0;
    const struct query *query = report->query;
    if (has_rows || count || total)
        report_line(report, "%s: %s, %s%s%s in %s%s", stats->series, spell_amount(count, "count").text,
                    spell_amount(total, stats->unit).text, is_plain ? " " : "", is_plain ? stats->unit : "",
                    stats->is_partial                ? "the part that was kept"
                    : stats->covers == COVERS_TOTALS ? "the whole run"
                                                     : "all",
                    range);
    else if (stats->is_partial)
        report_line(report, "No %s were kept here.", stats->series);
    else if (!frames->count && (query->only_spikes || query->slower_than_ns))
        report_line(report, "No frame is that slow.");
    else if (report->capture && MAX(query->skip_ns, query->start_ns) > report->capture->duration_ns)
        report_line(report, "Nothing is selected: the capture lasts %s.",
                    spell_duration(report->capture->duration_ns).text);
    else if (stats->view == VIEW_OBJECTS)
        report_line(report, "No objects here. They are zones with names like /scene/ship/hull.");
    else
        report_line(report, "No %s here.%s", stats->series,
                    stats->is_zones && report->capture && !capture_has_zones(report->capture)
                        ? " A program makes them with JUDDER_ZONE()."
                        : "");
    if (!has_rows && (count || total))
        report_line(report, stats->by == BY_FRAME && !frames->count ? "There are no frames to split them by."
                                                                    : "No row matches.");
    if (stats->cut_stacks)
        report_line(report, "Under " LABEL_CUT " are %s whose stacks do not reach their thread's start.",
                    spell_count(stats->cut_stacks).text);
}

/* Callers come first, and must not crowd out the name itself and its callees. */
static void trim_callers(const struct stats *stats, u32_array *ids, size_t shown)
{
    size_t callers = 0;
    array_each (id, ids)
        callers += stats->rows.items[*id].label.kind == ROW_CALLER;
    size_t others = ids->count - callers, kept = MIN(callers, MAX(shown / 2, shown - MIN(shown, others)));
    if (kept < callers)
        memmove(ids->items + kept, ids->items + callers, others * sizeof *ids->items);
}

/* Text shows only the top rows, and a tree as one. */
static void write_set(struct report *report, const struct stats *stats, enum row_set set, u32_array *ids,
                      bool as_tree)
{
    shown_array columns = {0};
    u32_array levels = {0};
    size_t count = ids->count, shown = set != ROWS_MAIN && !report_is(report, FORMAT_TEXT)
                                           ? count
                                           : report_row_limit(report, count,
                                                              set != ROWS_MAIN ? GROUP_TEXT_ROWS
                                                              : as_tree        ? TREE_TEXT_ROWS
                                                                               : FLAT_TEXT_ROWS);
    choose_columns(report, stats, set, &columns);
    if (as_tree)
        stats_order_as_tree(stats, ids, shown, &levels);
    else
        trim_callers(stats, ids, shown);
    ids->count = shown;
    if (count)
        report_line(report, "%s", "");
    stats_write_rows(report, stats, &columns, set, ids, as_tree ? &levels : NULL);
    report_rest(report, shown, count, set == ROWS_MAIN ? "row" : "group");
    array_free(&columns);
    array_free(&levels);
}

static int check_choices(const struct report *report, const struct stats *stats)
{
    if (report->query->unit >= UNIT_NS && !stats->is_own && strcmp(stats->unit, "ns") != 0)
        return fail(-EINVAL, "--unit: %s are in %s, not time; choose from: auto, percent", stats->series,
                    stats->unit);
    shown_array columns = {0};
    int rc = choose_columns(report, stats, ROWS_MAIN, &columns);
    array_free(&columns);
    return rc;
}

int stats_write(struct report *report, const struct stats *stats, const u32_array *ids)
{
    bool as_tree =
        !ids && report_is(report, FORMAT_TEXT) && stats_has_paths(stats) && stats->view != VIEW_STACKS;
    u32_array ordered = {0};
    int rc = check_choices(report, stats);
    if (rc >= 0 && !ids)
        rc = stats_order(stats, report->query, ROWS_MAIN, as_tree, &ordered);
    if (rc < 0)
        return rc;
    report->covers = stats->covers;
    if (report_is(report, FORMAT_JSON))
        write_json_heading(report, stats);
    if (stats->is_diff)
        diff_write_heading(report, stats);
    else
        write_text_heading(report, stats, (ids ? ids : &ordered)->count);
    if (ids) {
        shown_array columns = {0};
        choose_columns(report, stats, ROWS_MAIN, &columns);
        report_line(report, "%s", "");
        stats_write_rows(report, stats, &columns, ROWS_MAIN, ids, NULL);
        array_free(&columns);
        return 0;
    }
    write_set(report, stats, ROWS_MAIN, &ordered, as_tree);
    for (enum row_set set = ROWS_OF_GROUPS; stats->by && set <= ROWS_OVERALL; set++)
        if ((report_is(report, FORMAT_JSON) ||
             (report_is(report, FORMAT_TEXT) && set == ROWS_OF_GROUPS && !report->query->names.count)) &&
            stats_order(stats, report->query, set, false, &ordered) >= 0)
            write_set(report, stats, set, &ordered, false);
    array_free(&ordered);
    return 0;
}

static int write_stats(struct report *report)
{
    struct measure *measure = NULL;
    int rc = measure_start(&measure, report->capture, report->query, (struct measure_options){0});
    rc = rc < 0 ? rc : measure_update(measure, &report->selection);
    rc = rc < 0 ? rc : measure_check_names(measure);
    rc = rc < 0 ? rc : stats_write(report, measure_stats(measure), NULL);
    measure_free(measure);
    return rc;
}

const struct report_kind stats_report = {
    "stats", "sum up where the time or memory went, by name or as a tree",
    OPTIONS_SHARED | OPTIONS_FILTER | OPTIONS_STATS | OPTIONS_LIMIT, false, write_stats};
