#include "analysis/stats.h"

#include "analysis/tracks.h"
#include "base/units.h"
#include "report/table.h"

enum {
    FLAT_TEXT_ROWS = 30,
    TREE_TEXT_ROWS = 60,
    INDENT_LIMIT = 32,
};

static const char *unit_of(const struct stats *stats)
{
    return stats->series ? capture_text(stats->paths.capture, stats->series->is.unit) : "ns";
}

static void add_columns(struct table *table, const struct query *query, const struct stats *stats)
{
    table_column(table, "name", NULL);
    if (query->view == VIEW_TREE)
        table_column(table, "path", NULL);
    table_column(table, "count", "Count");
    table_column(table, "total", "Total");
    table_column(table, "self", "Self");
    table_column(table, NULL, "Self %");
    table_column(table, "unfinished", stats->unfinished ? "Unfinished" : NULL);
    if (query->by == BY_ZONE)
        table_column(table, "zone", "Zone");
    if (query->by == BY_THREAD) {
        table_column(table, "thread", "Thread");
        table_column(table, "tid", NULL);
    }
    table_column(table, stats->series ? "module" : "category", NULL);
    table_column(table, "file", NULL);
    table_column(table, "line", NULL);
    table_column(table, NULL, "Name");
}

static void cell_optional_text(struct table *table, uint32_t text)
{
    cell_text(table, text ? capture_text(table->report->capture, text) : NULL);
}

static void cell_optional_integer(struct table *table, int64_t value, bool exists)
{
    if (exists)
        cell_integer(table, value);
    else
        cell_null(table);
}

static void add_row(struct table *table, const struct stats *stats, const struct stats_row *row)
{
    const struct query *query = table->report->query;
    const struct capture *capture = table->report->capture;
    const struct path *path = &stats->paths.all.items[row->path];
    const char *name = paths_name(&stats->paths, row->path);
    cell_text(table, name);
    if (query->view == VIEW_TREE) {
        name_array names = {0};
        paths_names(&stats->paths, row->path, &names);
        cell_path(table, &names);
        array_free(&names);
    }
    cell_count(table, row->count);
    cell_amount(table, row->total, unit_of(stats));
    cell_amount(table, row->self, unit_of(stats));
    cell_share(table, row->self, stats->total);
    cell_count(table, row->unfinished);
    if (query->by == BY_ZONE)
        cell_optional_text(table, row->group);
    if (query->by == BY_THREAD) {
        int64_t tid = capture->tracks.items[row->group].is.tid;
        cell_text(table, track_name(capture, row->group));
        cell_optional_integer(table, tid, tid != NO_NUMBER);
    }
    struct site site = capture_site(capture, path->site);
    cell_optional_text(table, site.category);
    cell_optional_text(table, site.file);
    cell_optional_integer(table, site.line, site.line);
    int indent = query->view == VIEW_TREE ? 2 * (int)MIN(path->depth - 1, INDENT_LIMIT) : 0;
    char *indented = string_format("%*s%s", indent, "", name);
    cell_text(table, indented);
    free(indented);
}

static int compare_largest_first(const void *a, const void *b)
{
    return COMPARE(*(const int64_t *)b, *(const int64_t *)a);
}

/* Keeps the `count` rows with the largest totals, in their order. A row's parent is among them, since its
 * total is no smaller and it comes earlier. */
static void prune_tree(struct stats *stats, size_t count)
{
    i64_array totals = {0};
    array_each (row, &stats->rows)
        array_push(&totals, row->total);
    array_sort(&totals, compare_largest_first);
    if (count && count < totals.count) {
        int64_t least = totals.items[count - 1];
        size_t equals = 0, kept = 0;
        for (size_t i = 0; i < count; i++)
            equals += totals.items[i] == least;
        array_each (row, &stats->rows) {
            bool is_kept_equal = row->total == least && equals;
            equals -= is_kept_equal;
            if (row->total > least || is_kept_equal)
                stats->rows.items[kept++] = *row;
        }
    }
    array_free(&totals);
}

static void write_totals(struct report *report, const struct stats *stats)
{
    const char *name = stats->series ? capture_text(report->capture, stats->series->is.name) : "zones",
               *unit = unit_of(stats);
    if (report_is(report, FORMAT_JSON)) {
        struct json *json = report_json(report);
        json_string(json, "of", name);
        json_string(json, "unit", unit);
        json_integer(json, "count", (int64_t)stats->count);
        json_integer(json, "total", stats->total);
        json_integer(json, "unfinished", (int64_t)stats->unfinished);
        json_integer(json, "cut_stacks", (int64_t)stats->cut_stacks);
    }
    if (!stats->rows.count)
        report_line(report, "No %s here.%s", name,
                    stats->series ? "" : " A program makes them with JUDDER_ZONE().");
    else if (!strcmp(unit, "ns"))
        report_line(report, "%s: %s, %s in all", name, spell_count(stats->count).text,
                    spell_duration(stats->total).text);
    else
        report_line(report, "%s: %s samples of %s %s in all", name, spell_count(stats->count).text,
                    spell_count((uint64_t)stats->total).text, unit);
    if (stats->cut_stacks)
        report_line(report, "Under " LABEL_CUT " are %s whose stacks do not reach their thread's start.",
                    spell_count(stats->cut_stacks).text);
    if (stats->rows.count)
        report_line(report, "%s", "");
}

static int write_stats(struct report *report)
{
    struct stats stats;
    int rc = stats_compute(&stats, &report->selection);
    if (rc < 0)
        return rc;
    bool is_tree = report->query->view == VIEW_TREE;
    size_t shown = report_row_limit(report, stats.rows.count, is_tree ? TREE_TEXT_ROWS : FLAT_TEXT_ROWS);
    if (is_tree && report_is(report, FORMAT_TEXT))
        prune_tree(&stats, shown);
    else
        stats_sort_by_self(&stats);

    write_totals(report, &stats);
    struct table table = table_begin(report, "rows");
    add_columns(&table, report->query, &stats);
    for (size_t i = 0; i < shown; i++)
        add_row(&table, &stats, &stats.rows.items[i]);
    table_end(&table);
    report_rest(report, shown, stats.rows.count, "row");
    stats_free(&stats);
    return 0;
}

const struct report_kind stats_report = {"stats", "sum up where the time went, by name or as a tree",
                                         OPTIONS_SHARED | OPTIONS_STATS | OPTIONS_LIMIT, false, write_stats};
