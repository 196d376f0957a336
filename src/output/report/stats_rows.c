/* The rows of statistics, cell by cell. */
#include "base/text.h"
#include "output/report/stats.h"

#include <math.h>

enum {
    MAX_WIDE_LEVELS = 12, /* a deeper tree is indented by one space a level */
    MAX_INDENT = 24,
};

struct writing {
    struct table table;
    const struct stats *stats;
    enum row_set set;
    string_array headings;
    name_array names;
};

/* A column of numbers, ready for its cells. */
struct scaled {
    long double factor;
    const char *unit;
    bool is_real, is_signed;
};

long double stats_scale(const struct stats *stats, const struct query *query, int column, const char **unit)
{
    static const long double ns_in[] = {[UNIT_NS] = 1, MICROSECOND_NS, MILLISECOND_NS, SECOND_NS};
    const struct stats_column *of = &stats->columns.items[column];
    *unit = of->is->unit;
    bool is_amount =
        strcmp(*unit, "percent") != 0 &&
        (stats->is_own ? strcmp(*unit, "count") != 0 : !strcmp(column_catalog[of->id].unit, UNIT_OF_SERIES));
    if (query->unit == UNIT_PERCENT ? !is_amount : query->unit == UNIT_AUTO || strcmp(*unit, "ns") != 0)
        return 1;
    *unit = unit_names[query->unit];
    return query->unit == UNIT_PERCENT ? 100 / stats_whole(stats, column) : 1 / ns_in[query->unit];
}

void stats_json_overall(struct report *report, const struct stats *stats, const char *key, int column)
{
    const char *unit;
    long double factor = stats_scale(stats, report->query, column, &unit),
                value = stats_get(stats, ALL_ROWS, column);
    if (factor != 1 || stats->columns.items[column].is_real || isnan(value))
        json_real(report->json, key, (double)(value * factor));
    else
        json_integer(report->json, key, (int64_t)value);
}

static struct scaled scale_of(const struct writing *writing, const struct shown_column *shown)
{
    const struct stats *stats = writing->stats;
    if (shown->position < 0)
        return (struct scaled){0};
    const struct stats_column *column = &stats->columns.items[shown->position];
    struct scaled scaled;
    scaled.factor = stats_scale(stats, writing->table.report->query, shown->position, &scaled.unit);
    scaled.is_real = column->is_real || scaled.factor != 1;
    scaled.is_signed = stats->is_diff
                           ? strstr(column->is->name, "delta") || strstr(column->is->name, "percent")
                           : column->id == COLUMN_NET;
    return scaled;
}

static void cell_scaled(struct table *table, long double value, struct scaled scaled)
{
    char text[64] = "";
    value = isfinite(value * scaled.factor) ? value * scaled.factor : NAN;
    const char *sign = scaled.is_signed && value > 0 ? "+" : "";
    bool is_fixed =
        table->report->query->unit >= UNIT_NS && !strcmp(scaled.unit, unit_names[table->report->query->unit]);
    if (report_is(table->report, FORMAT_TEXT) && is_fixed)
        snprintf(text, sizeof text, "%s%.*Lf %s", sign, scaled.factor == 1 ? 0 : 3, value, scaled.unit);
    else if (report_is(table->report, FORMAT_TEXT))
        snprintf(text, sizeof text, "%s%s", sign, spell_amount(value, scaled.unit).text);
    cell_value(table, value, scaled.is_real, text);
}

static void cell_optional_text(struct writing *writing, uint32_t text)
{
    cell_text(&writing->table, text ? stats_text(writing->stats, text) : NULL);
}

static void cell_optional_integer(struct table *table, int64_t value, bool exists)
{
    if (exists)
        cell_integer(table, value);
    else
        cell_null(table);
}

static void cell_significance(struct writing *writing, uint32_t id)
{
    const struct stats *stats = writing->stats;
    long double noise = stats_get(stats, id, stats_column(stats, "noise"));
    bool exceeds = fabsl(stats_get(stats, id, stats_column(stats, "delta"))) > noise;
    if (isnan(noise))
        cell_null(&writing->table);
    else if (report_is(writing->table.report, FORMAT_TEXT))
        cell_text(&writing->table, exceeds ? "*" : "");
    else
        cell_bool(&writing->table, exceeds);
}

static void cell_derived(struct writing *writing, uint32_t id, enum column_id column)
{
    const struct stats *stats = writing->stats;
    const struct stats_row *row = &stats->rows.items[id];
    struct table *table = &writing->table;
    int share_of = column == COLUMN_SELF_PERCENT ? COLUMN_SELF : COLUMN_TOTAL;
    switch (column) {
    case COLUMN_SIGNIFICANT:
        cell_significance(writing, id);
        break;
    case COLUMN_ONLY:
        cell_text(table, row->is_on_side[SIDE_OLD] == row->is_on_side[SIDE_NEW] ? NULL
                         : row->is_on_side[SIDE_OLD]                            ? "old"
                                                                                : "new");
        break;
    case COLUMN_SELF_PERCENT:
    case COLUMN_TOTAL_PERCENT:
        cell_share(table, (int64_t)stats_get(stats, id, share_of),
                   (int64_t)stats_get(stats, ALL_ROWS, COLUMN_TOTAL));
        break;
    case COLUMN_CATEGORY:
    case COLUMN_MODULE:
    case COLUMN_FILE:
        cell_optional_text(writing, column == COLUMN_FILE ? row->file : row->category);
        break;
    case COLUMN_LINE:
        cell_optional_integer(table, row->line, row->line);
        break;
    case COLUMN_KIND:
        cell_text(table, stats_kind_name(row));
        break;
    case COLUMN_ACTIVE:
        cell_bool(table, !row->is_inactive);
        break;
    default:
        cell_integer(table, column == COLUMN_ID       ? id
                            : column == COLUMN_PARENT ? row->parent
                            : column == COLUMN_GROUP  ? row->group
                                                      : row->overall);
    }
}

/* "frame_p99" is headed "Frame p99". */
static void add_column(struct writing *writing, const char *key, bool is_in_text)
{
    const char *dot = !strncmp(key, "category.", strlen("category.")) ? strchr(key, '.') : NULL;
    char *heading = text_escape(dot                           ? dot + 1
                                : !strcmp(key, "significant") ? " "
                                                              : key),
         *share = strstr(heading, "_share");
    if (share && !writing->stats->is_own)
        memcpy(share, " %", sizeof " %");
    for (char *at = heading; !dot && !writing->stats->is_own && *at; at++)
        *at = (char)(*at == '_' ? ' ' : at == heading && *at >= 'a' && *at <= 'z' ? *at - 'a' + 'A' : *at);
    array_push(&writing->headings, heading);
    table_column(&writing->table, key, is_in_text ? heading : NULL);
}

static bool has_group_column(const struct writing *writing)
{
    return writing->stats->by && writing->set != ROWS_OVERALL;
}

static bool has_threads(const struct stats *stats)
{
    return stats->by == BY_THREAD || stats->by == BY_HOLDER;
}

static void add_columns(struct writing *writing, const shown_array *columns)
{
    const struct stats *stats = writing->stats;
    bool has_names = writing->set != ROWS_OF_GROUPS;
    if (has_names)
        add_column(writing, "name", false);
    if (has_names && stats_has_paths(stats))
        add_column(writing, "path", false);
    if (has_names && stats->view == VIEW_CALLERS)
        add_column(writing, "relation", false);
    array_each (column, columns) {
        add_column(writing,
                   column->position < 0 ? column_catalog[column->id].name
                                        : stats->columns.items[column->position].is->name,
                   true);
        array_last(&writing->table.columns)->is_optional = column->is_optional;
    }
    if (has_group_column(writing))
        add_column(writing, grouping_names[stats->by], true);
    if (has_group_column(writing) && has_threads(stats))
        add_column(writing, "tid", false);
    if (has_names)
        table_column(&writing->table, NULL, stats->view == VIEW_STACKS ? "Stack, innermost first" : "Name");
}

static void add_group_cells(struct writing *writing, const struct stats_row *group)
{
    if (writing->stats->by == BY_FRAME)
        cell_integer(&writing->table, group->label.number);
    else if (!group->name && report_is(writing->table.report, FORMAT_TEXT))
        cell_text(&writing->table, "(none)");
    else
        cell_optional_text(writing, group->name);
    if (has_threads(writing->stats))
        cell_optional_integer(&writing->table, group->tid, group->tid != NO_NUMBER);
}

static char *stack_from_leaf(const struct stats *stats, uint32_t id)
{
    byte_array text = {0};
    for (; id; id = stats->rows.items[id].parent) {
        const char *name = stats_text(stats, stats->rows.items[id].name);
        bytes_append(&text, " < ", text.count ? 3 : 0);
        bytes_append(&text, name, strlen(name));
    }
    array_push(&text, 0);
    return (char *)text.items;
}

/* A row that has no parent above it shows its whole path. */
static char *label_of(const struct stats *stats, uint32_t id, uint32_t level, unsigned step)
{
    const struct stats_row *row = &stats->rows.items[id];
    const char *name = stats_text(stats, row->name);
    if (stats->view == VIEW_CALLERS)
        return string_format("%s%s",
                             row->label.kind == ROW_CALLER   ? "  from "
                             : row->label.kind == ROW_CALLEE ? "  to "
                                                             : "",
                             name);
    if (stats->view == VIEW_STACKS)
        return stack_from_leaf(stats, id);
    if (level * step > MAX_INDENT)
        return string_format("%*s[%u] %s", MAX_INDENT, "", row->depth, name);
    return level ? string_format("%*s%s", (int)(level * step), "", name) : stats_key(stats, id);
}

static void add_names(struct writing *writing, uint32_t id)
{
    const struct stats *stats = writing->stats;
    const struct stats_row *row = &stats->rows.items[id];
    char *key = row->label.kind == ROW_OBJECT ? stats_key(stats, id) : NULL;
    cell_text(&writing->table, key ? key : stats_text(stats, row->name));
    free(key);
    if (stats_has_paths(stats)) {
        stats_path(stats, id, &writing->names);
        /* Paths run from root to leaf in every view. */
        for (size_t i = 0, count = writing->names.count; stats->view == VIEW_BOTTOM_UP && i < count / 2; i++)
            array_swap(&writing->names.items[i], &writing->names.items[count - 1 - i]);
        cell_path(&writing->table, &writing->names);
    }
    if (stats->view == VIEW_CALLERS)
        cell_text(&writing->table, row->label.kind == ROW_NAME ? "self" : stats_kind_name(row));
}

void stats_write_rows(struct report *report, const struct stats *stats, const shown_array *columns,
                      enum row_set set, const u32_array *ids, const u32_array *levels)
{
    static const char *const keys[] = {
        [ROWS_MAIN] = "rows", [ROWS_OF_GROUPS] = "groups", [ROWS_OVERALL] = "overall"};
    struct writing writing = {table_begin(report, keys[set]), stats, .set = set};
    struct scaled *scales = memory_zeroed(columns->count, sizeof *scales);
    unsigned step = 2;
    add_columns(&writing, columns);
    for (size_t i = 0; i < columns->count; i++)
        scales[i] = scale_of(&writing, &columns->items[i]);
    for (size_t at = 0; levels && at < levels->count; at++)
        step = levels->items[at] > MAX_WIDE_LEVELS ? 1 : step;
    for (size_t at = 0; at < ids->count; at++) {
        uint32_t id = ids->items[at];
        const struct stats_row *row = &stats->rows.items[id];
        if (set != ROWS_OF_GROUPS)
            add_names(&writing, id);
        for (size_t i = 0; i < columns->count; i++) {
            if (columns->items[i].position < 0)
                cell_derived(&writing, id, columns->items[i].id);
            else
                cell_scaled(&writing.table, stats_get(stats, id, columns->items[i].position), scales[i]);
        }
        if (has_group_column(&writing))
            add_group_cells(&writing, stats_is_group(row) ? row : &stats->rows.items[row->group]);
        char *label =
            report_is(report, FORMAT_TEXT) ? label_of(stats, id, levels ? levels->items[at] : 0, step) : NULL;
        if (set != ROWS_OF_GROUPS)
            cell_text(&writing.table, label);
        free(label);
    }
    table_end(&writing.table);
    array_each (heading, &writing.headings)
        free(*heading);
    array_free(&writing.headings);
    array_free(&writing.names);
    free(scales);
}
