#include "analysis/stats/stats.h"

#include "base/error.h"

#include <errno.h>
#include <math.h>

#define MISSING INT64_MIN /* as a real number it is -0, which is never stored */

/* The key of a row is a group, or a label that is only a kind and a name, or the number of another label. */
#define CELL_KEY (UINT32_C(1) << 31)
#define NAME_KEY (UINT32_C(1) << 30)

union stats_value {
    int64_t integer;
    double real;
};

void stats_start(struct stats *stats, const char *title, const char *series, const char *unit)
{
    *stats = (struct stats){.version = 1};
    stats->title = stats_keep(stats, title);
    stats->series = stats_keep(stats, series);
    stats->unit = stats_keep(stats, unit);
    array_push(&stats->rows, (struct stats_row){.tid = NO_NUMBER, .version = 1, .is_present = true});
}

void stats_copy(struct stats *copy, const struct stats *stats)
{
    stats_start(copy, stats->title, stats->series, stats->unit);
    copy->view = stats->view;
    copy->by = stats->by;
    copy->is_zones = stats->is_zones;
    copy->is_own = stats->is_own;
    copy->frames = stats->frames;
    copy->cut_stacks = stats->cut_stacks;
    copy->is_partial = stats->is_partial;
    copy->covers = stats->covers;
    copy->is_diff = stats->is_diff;
    copy->is_per_frame = stats->is_per_frame;
    copy->compared = stats_keep(copy, stats->compared);
    for (enum side side = 0; side < SIDES; side++) {
        copy->sides[side] = (struct stats_side){stats_keep(copy, stats->sides[side].title),
                                                stats_keep(copy, stats->sides[side].file),
                                                .frames = stats->sides[side].frames};
        array_each (duration, &stats->sides[side].durations)
            array_push(&copy->sides[side].durations, *duration);
    }
    array_each (column, &stats->columns)
        stats_add_column(copy, column->is, column->id, column->is_real, column->shown);
    uint32_t *adopted = memory_zeroed(stats->rows.count, sizeof *adopted);
    for (uint32_t id = 0; id < stats->rows.count; id++) {
        adopted[id] = stats_adopt(copy, stats, id, adopted);
        copy->rows.items[id].is_present = stats->rows.items[id].is_present;
        memcpy(copy->rows.items[id].is_on_side, stats->rows.items[id].is_on_side, SIDES * sizeof(bool));
        for (int column = 0; column < (int)stats->columns.count; column++)
            stats_set(copy, id, column, stats_get(stats, id, column));
    }
    free(adopted);
}

void stats_free(struct stats *stats)
{
    array_each (column, &stats->columns) {
        free((void *)column->is);
        narrow_array_free(&column->values);
    }
    array_free(&stats->columns);
    trie_free(&stats->rows);
    for (enum side side = 0; side < SIDES; side++)
        array_free(&stats->sides[side].durations);
    intern_free(&stats->texts);
    intern_free(&stats->labels);
}

const char *stats_keep(struct stats *stats, const char *text)
{
    return stats_text(stats, text ? intern_string(&stats->texts, text) : 0);
}

static uint32_t key_of(struct stats *stats, struct row_label label)
{
    if (label.kind < ROW_GROUPS && label.name < NAME_KEY / ROW_GROUPS && !label.file && !label.number)
        return NAME_KEY | (label.name * ROW_GROUPS + label.kind);
    return intern_bytes(&stats->labels, &label, sizeof label);
}

uint32_t stats_child(struct stats *stats, uint32_t parent, struct row_label label)
{
    uint32_t key = key_of(stats, label), depth = stats->rows.items[parent].depth + (label.kind < ROW_GROUPS);
    return trie_child(&stats->rows, parent, key,
                      (struct stats_row){label, parent, depth, .name = label.name, .tid = NO_NUMBER,
                                         .version = stats->version});
}

uint32_t stats_cell(struct stats *stats, uint32_t overall, uint32_t group)
{
    u32_array missing = {0};
    uint32_t cell = 0;
    for (; overall && !(cell = trie_find(&stats->rows, overall, CELL_KEY | group));
         overall = stats->rows.items[overall].parent)
        array_push(&missing, overall);
    while (missing.count) {
        overall = missing.items[--missing.count];
        struct stats_row row = stats->rows.items[overall];
        row.parent = cell;
        row.group = group;
        row.overall = overall;
        row.is_present = row.is_on_side[SIDE_OLD] = row.is_on_side[SIDE_NEW] = false;
        row.is_inactive = stats->rows.items[group].is_inactive;
        row.version = stats->version;
        cell = trie_add(&stats->rows, overall, CELL_KEY | group, row);
    }
    array_free(&missing);
    return cell ? cell : group;
}

static uint32_t adopt_text(struct stats *stats, const struct stats *other, uint32_t text)
{
    return text ? intern_string(&stats->texts, stats_text(other, text)) : 0;
}

uint32_t stats_adopt(struct stats *stats, const struct stats *other, uint32_t id, const uint32_t *adopted)
{
    if (id == ALL_ROWS)
        return id;
    const struct stats_row *from = &other->rows.items[id];
    struct row_label label = {from->label.kind, adopt_text(stats, other, from->label.name),
                              adopt_text(stats, other, from->label.file), from->label.number};
    id = from->group ? stats_cell(stats, adopted[from->overall], adopted[from->group])
                     : stats_child(stats, adopted[from->parent], label);
    struct stats_row *row = &stats->rows.items[id];
    row->name = adopt_text(stats, other, from->name);
    row->category = adopt_text(stats, other, from->category);
    row->file = adopt_text(stats, other, from->file);
    row->line = from->line;
    row->tid = from->tid;
    row->is_inactive = from->is_inactive;
    return id;
}

const char *stats_kind_name(const struct stats_row *row)
{
    static const char *const names[ROW_GROUPS] = {"all",  "caller", "name",   "callee",
                                                  "path", "line",   "object", "part"};
    return stats_is_group(row) ? grouping_names[row->label.kind - ROW_GROUPS] : names[row->label.kind];
}

void stats_path(const struct stats *stats, uint32_t id, name_array *out)
{
    size_t depth = stats->rows.items[id].depth;
    array_reserve(out, depth);
    out->count = depth;
    for (; depth; id = stats->rows.items[id].parent)
        out->items[--depth] = stats_text(stats, stats->rows.items[id].name);
}

char *stats_key(const struct stats *stats, uint32_t id)
{
    const struct stats_row *row = &stats->rows.items[id];
    const char *name = stats_text(stats, row->name);
    if (row->tid != NO_NUMBER)
        return string_format("%s (%lld)", name, (long long)row->tid);
    if (row->label.kind == ROW_LINE && row->label.file)
        return string_format("%s  %s:%u", name, stats_text(stats, row->label.file), row->label.number);
    if (!row->depth)
        return string_copy(name);
    name_array names = {0};
    byte_array key = {0};
    stats_path(stats, id, &names);
    array_each (part, &names) {
        const char *separator = stats->view == VIEW_OBJECTS     ? "/"
                                : part == names.items           ? ""
                                : stats->view == VIEW_BOTTOM_UP ? " < "
                                                                : " > ";
        bytes_append(&key, separator, strlen(separator));
        bytes_append(&key, *part, strlen(*part));
    }
    array_push(&key, 0);
    array_free(&names);
    return (char *)key.items;
}

int stats_add_column(struct stats *stats, const struct judder_column *definition, enum column_id id,
                     bool is_real, unsigned shown)
{
    const char *unit = stats_keep(stats, definition->unit);
    struct judder_column *kept = memory_zeroed(1, sizeof *kept);
    *kept = (struct judder_column){sizeof *kept, stats_keep(stats, definition->name),
                                   id != COLUMN_OTHER && !strcmp(unit, UNIT_OF_SERIES) ? stats->unit : unit,
                                   stats_keep(stats, definition->category),
                                   stats_keep(stats, definition->meaning)};
    array_push(&stats->columns, (struct stats_column){kept, id, is_real, .shown = shown});
    return (int)stats->columns.count - 1;
}

int stats_column(const struct stats *stats, const char *name)
{
    size_t length = strlen(name);
    array_each (column, &stats->columns) {
        const char *own = column->is->name;
        if (!strncmp(own, name, length) &&
            (!own[length] || (stats->is_diff && !strcmp(own + length, "_delta"))))
            return (int)(column - stats->columns.items);
    }
    return -1;
}

int stats_find_column(const struct stats *stats, const char *name)
{
    int found = stats_column(stats, name);
    if (found >= 0)
        return found;
    error_set("these statistics have no column '%s'%s", name,
              stats->columns.count ? "; they have" : ", nor any other");
    array_each (column, &stats->columns)
        error_set("%s%s %s", error_message(), column == stats->columns.items ? ":" : ",", column->is->name);
    if (!stats->is_own && column_find(name) == COLUMN_OTHER) {
        error_set("%s. A query can name these", error_message());
        columns_list_in_error();
    }
    return -ENOENT;
}

/* A value is stored folded, plus 1. That makes small ones narrow, and MISSING 0. */
long double stats_get(const struct stats *stats, uint32_t id, int column)
{
    const struct stats_column *from = &stats->columns.items[column];
    union stats_value kept = {unfold_sign(narrow_array_get(&from->values, id) - 1)};
    if (kept.integer == MISSING)
        return NAN;
    return from->is_real ? (long double)kept.real : (long double)kept.integer;
}

bool stats_column_set(struct stats_column *column, uint32_t id, long double value)
{
    union stats_value kept = {MISSING};
    if (isfinite(value) && column->is_real)
        kept.real = (double)value + 0.0;
    else if (isfinite(value))
        kept.integer = (int64_t)(MAX(MIN(value + (value < 0 ? -0.5L : 0.5L), INT64_MAX), -INT64_MAX));
    return narrow_array_set(&column->values, id, fold_sign(kept.integer) + 1);
}

void stats_set(struct stats *stats, uint32_t id, int column, long double value)
{
    if (stats_column_set(&stats->columns.items[column], id, value))
        stats->rows.items[id].version = stats->version;
}

static long double sum_outermost(const struct stats *stats, int column)
{
    bool *is_covered = memory_zeroed(stats->rows.count, sizeof *is_covered);
    long double sum = 0;
    for (uint32_t id = 1; id < stats->rows.count; id++) {
        long double value = stats_get(stats, id, column);
        bool is_below_value = is_covered[stats->rows.items[id].parent];
        is_covered[id] = is_below_value || !isnan(value);
        sum += is_below_value || isnan(value) ? 0 : value;
    }
    free(is_covered);
    return sum;
}

long double stats_whole(const struct stats *stats, int column)
{
    if (stats->is_own)
        return isnan(stats_get(stats, ALL_ROWS, column)) ? sum_outermost(stats, column)
                                                         : stats_get(stats, ALL_ROWS, column);
    const struct stats_column *of = &stats->columns.items[column];
    if (!strcmp(of->is->unit, "percent"))
        return NAN;
    static const char *const sums[2][2] = {{"total", "total_old"}, {"count", "count_old"}};
    long double whole =
        stats_get(stats, ALL_ROWS,
                  stats_column(stats, sums[!strcmp(column_catalog[of->id].unit, "count")][stats->is_diff]));
    enum population population = column_population(of->id);
    long double frames = (stats->is_diff ? stats->sides[SIDE_OLD].frames : stats->frames).count;
    if (population == POPULATIONS)
        return whole;
    whole *= stats->is_per_frame ? frames : 1;
    return population == OF_CALLS ? whole : whole / frames;
}
