/* Reads and writes the rows of statistics, and takes a program's own. */
#include "api/kit/options.h"
#include "api/kit/stats.h"
#include "base/text.h"
#include "output/report/stats.h"

#include <math.h>

static int check_row(const struct judder_stats *stats, uint32_t id)
{
    return id < stats->table->rows.count
               ? 0
               : fail(-ENOENT, "there is no row %u; the ids are 0-%zu", id, stats->table->rows.count - 1);
}

int judder_stats_row(struct judder_stats *stats, uint32_t id, struct judder_row *row)
{
    if (row->size < offsetof(struct judder_row, depth))
        return fail(-EINVAL, "set the row's size to sizeof its struct");
    if (check_row(stats, id) < 0)
        return -ENOENT;
    const struct stats_row *own = &stats->table->rows.items[id];
    free(stats->key);
    stats->key = stats_key(stats->table, id);
    struct judder_row known = {row->size,       stats_kind_name(own), stats_text(stats->table, own->name),
                               stats->key,      own->depth,           own->parent,
                               own->group,      own->overall,         !own->is_inactive,
                               !own->is_present};
    memset(row, 0, known.size);
    memcpy(row, &known, MIN(known.size, sizeof known));
    return 0;
}

int judder_stats_find_row(const struct judder_stats *stats, const char *path, uint32_t *id)
{
    return stats_find_row(stats->table, path, id);
}

/* Whether the option changes the figures, and not only which rows are shown and how. */
static bool needs_measuring(const struct stats *table, const struct option_spec *option)
{
    if (!strcmp(option->name, "path"))
        return !stats_has_paths(table) || table->view == VIEW_BOTTOM_UP;
    if (!strcmp(option->name, "name"))
        return table->view == VIEW_CALLERS;
    if (!strcmp(option->name, "view") || !strcmp(option->name, "compare"))
        return true;
    return option->groups &
               (OPTIONS_SHARED | OPTIONS_FILTER | OPTIONS_STATS | OPTIONS_DIFF | OPTIONS_SETTING) &&
           !(option->groups & (OPTIONS_LAYOUT | OPTIONS_INPUT));
}

static int check_figures_serve(const struct judder_stats *stats, const struct judder_query *query)
{
    for (size_t i = 0; query && i < query->settings.count; i++) {
        const struct setting *setting = &query->settings.items[i];
        if (needs_measuring(stats->table, option_find(query_options, setting->option)) &&
            !query_holds(stats->query, query, setting->option))
            return fail(-EINVAL, "--%s changes the figures; give it when the statistics are made",
                        setting->option);
    }
    return 0;
}

int judder_stats_rows(struct judder_stats *stats, const struct judder_query *query, const uint32_t **ids,
                      size_t *count)
{
    struct judder_query *joined = query_join(stats->query, query);
    int rc = check_figures_serve(stats, query);
    rc = rc < 0 ? rc : stats_order(stats->table, &joined->query, ROWS_MAIN, false, &stats->ids);
    *ids = stats->ids.items;
    *count = rc < 0 ? 0 : joined->query.limit ? MIN(stats->ids.count, joined->query.limit) : stats->ids.count;
    judder_query_free(joined);
    return rc;
}

size_t judder_stats_changed(struct judder_stats *stats, uint64_t *cursor, const uint32_t **ids)
{
    struct stats *table = stats->table;
    stats->ids.count = 0;
    for (uint32_t id = 0; id < table->rows.count; id++)
        if (table->rows.items[id].version > *cursor && table->rows.items[id].label.kind != ROW_PART)
            array_push(&stats->ids, id);
    *cursor = table->version++;
    *ids = stats->ids.items;
    return stats->ids.count;
}

static long double value_of(const struct judder_stats *stats, uint32_t id, int column)
{
    return judder_stats_column(stats, column) ? stats_get(stats->table, id, column) : NAN;
}

double judder_stats_value(const struct judder_stats *stats, uint32_t id, int column)
{
    return (double)value_of(stats, id, column);
}

int64_t judder_stats_integer(const struct judder_stats *stats, uint32_t id, int column)
{
    long double value = value_of(stats, id, column);
    return isnan(value) ? 0 : (int64_t)roundl(MAX(MIN(value, INT64_MAX), -INT64_MAX));
}

double judder_stats_percent(const struct judder_stats *stats, uint32_t id, int column)
{
    long double value = value_of(stats, id, column),
                whole = isnan(value) ? 0 : stats_whole(stats->table, column);
    return whole != 0 ? (double)(100 * value / whole) : NAN;
}

double judder_stats_maximum(const struct judder_stats *stats, int column)
{
    double maximum = NAN;
    for (uint32_t id = 0; id < stats->table->rows.count; id++)
        if (stats_row_is_in(stats->table, id, ROWS_MAIN) &&
            stats_row_is_named(stats->table, &stats->query->query, id))
            maximum = fmax(maximum, judder_stats_value(stats, id, column));
    return maximum;
}

static int write_table(const struct stats *table, const struct query *query, const u32_array *ids, FILE *to)
{
    struct report report = {.query = query, .results = to};
    int rc = stats_write(&report, table, ids);
    return rc < 0 ? rc : report_finish(&report);
}

static int write_afresh(const struct judder_stats *stats, const struct judder_query *query, FILE *to)
{
    struct judder_stats *fresh = NULL;
    struct capture *const *sides = stats->diff ? stats->diff->captures : NULL;
    int rc = sides ? judder_stats_diff(&fresh, &(struct judder_capture){sides[SIDE_OLD]},
                                       &(struct judder_capture){sides[SIDE_NEW]}, query)
                   : judder_stats_compute(&fresh, &(struct judder_capture){stats->capture}, query);
    rc = rc < 0 ? rc : write_table(fresh->table, &query->query, NULL, to);
    judder_stats_free(fresh);
    return rc;
}

int judder_stats_write(struct judder_stats *stats, const struct judder_query *query, const uint32_t *ids,
                       size_t count, FILE *to)
{
    for (size_t i = 0; ids && i < count; i++)
        if (check_row(stats, ids[i]) < 0)
            return -ENOENT;
    struct judder_query *joined = query_join(stats->query, query);
    const u32_array chosen = {(uint32_t *)ids, count, count};
    int rc = check_figures_serve(stats, query);
    bool lacks_figures = rc < 0;
    if (!lacks_figures)
        lacks_figures = (rc = write_table(stats->table, &joined->query, ids ? &chosen : NULL, to)) == -ENOENT;
    /* Ids belong to the table at hand. */
    if (lacks_figures && !ids && (stats->measure || stats->diff))
        rc = write_afresh(stats, joined, to);
    judder_query_free(joined);
    return rc;
}

ptrdiff_t judder_stats_print(struct judder_stats *stats, const struct judder_query *query,
                             const uint32_t *ids, size_t count, char *buffer, size_t size)
{
    char *text;
    size_t length;
    FILE *to = memory_stream(&text, &length);
    int rc = judder_stats_write(stats, query, ids, count, to);
    fclose(to);
    if (size)
        *(char *)mempcpy(buffer, text, MIN(length, size - 1)) = '\0';
    free(text);
    return rc < 0 ? rc : (ptrdiff_t)length;
}

static int check_own(const struct judder_stats *stats)
{
    return stats->table->is_own ? 0 : fail(-EPERM, "only statistics from judder_stats_new() can be changed");
}

/* Text in a table is valid UTF-8. */
static uint32_t keep_text(struct stats *table, const char *bytes)
{
    char *text = text_from_bytes(bytes ? bytes : "", bytes ? strlen(bytes) : 0);
    uint32_t number = intern_string(&table->texts, text);
    free(text);
    return number;
}

int judder_stats_add_column(struct judder_stats *stats, const struct judder_column *column)
{
    struct stats *table = stats->table;
    struct judder_column known = {0};
    int rc = check_own(stats);
    if (rc < 0 || (rc = options_copy(&known, sizeof known, column, offsetof(struct judder_column, unit))) < 0)
        return rc;
    const char **texts[] = {&known.name, &known.unit, &known.category, &known.meaning};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        *texts[i] = stats_text(table, keep_text(table, *texts[i]));
    if (!*known.name || !strcmp(known.name, "name") || !strcmp(known.name, "path") ||
        stats_column(table, known.name) >= 0)
        return fail(-EINVAL, "a column needs a name of its own, and '%s' is none", known.name);
    return stats_add_column(table, &known, COLUMN_OTHER, true, IN_TEXT | IN_DATA);
}

int judder_stats_add_row(struct judder_stats *stats, const char *const *path, size_t depth, uint32_t *id)
{
    if (check_own(stats) < 0)
        return -EPERM;
    if (depth > DEPTH_LIMIT)
        return fail(-E2BIG, "a path may have at most %d names", DEPTH_LIMIT);
    *id = ALL_ROWS;
    for (size_t level = 0; level < depth; level++) {
        *id = stats_child(stats->table, *id,
                          (struct row_label){ROW_PATH, .name = keep_text(stats->table, path[level])});
        stats->table->rows.items[*id].is_present = true;
    }
    return 0;
}

int judder_stats_set(struct judder_stats *stats, uint32_t id, int column, double value)
{
    int rc = check_own(stats);
    if (rc < 0 || (rc = check_row(stats, id)) < 0)
        return rc;
    if (!judder_stats_column(stats, column))
        return fail(-ENOENT, "there is no column %d; add it with judder_stats_add_column()", column);
    stats_set(stats->table, id, column, value);
    return 0;
}

int judder_stats_set_frames(struct judder_stats *stats, size_t first, size_t last)
{
    if (check_own(stats) < 0)
        return -EPERM;
    if (last < first || last == SIZE_MAX)
        return fail(-EINVAL, "%zu-%zu is not a range of frames", first, last);
    stats->table->frames = (struct frame_range){last - first + 1, first, last};
    return 0;
}
