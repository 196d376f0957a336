#include "analysis/stats/order.h"

#include "analysis/query/selection.h"
#include "base/error.h"

#include <errno.h>
#include <math.h>

bool stats_row_is_in(const struct stats *stats, uint32_t id, enum row_set set)
{
    const struct stats_row *row = &stats->rows.items[id];
    enum row_set own = stats_is_group(row)        ? ROWS_OF_GROUPS
                       : stats->by && !row->group ? ROWS_OVERALL
                                                  : ROWS_MAIN;
    return id != ALL_ROWS && row->is_present && row->label.kind != ROW_PART && own == set;
}

bool stats_row_is_named(const struct stats *stats, const struct query *query, uint32_t id)
{
    const struct stats_row *row = &stats->rows.items[id];
    if (!query->names.count || stats->view == VIEW_CALLERS || !row->depth)
        return true;
    char *key = row->label.kind == ROW_OBJECT ? stats_key(stats, id) : NULL;
    bool is_named =
        names_match(&query->names, stats_text(stats, row->name)) || (key && names_match(&query->names, key));
    free(key);
    return is_named;
}

/* By row: what is left of the path below it, which is empty at its end and below. NULL off the path. */
static const char **follow_path(const struct stats *stats, const char *path)
{
    const char **rests = memory_zeroed(stats->rows.count, sizeof *rests);
    rests[ALL_ROWS] = path + (stats->view == VIEW_OBJECTS ? strspn(path, "/") : 0);
    for (uint32_t id = 1; id < stats->rows.count; id++) {
        const struct stats_row *row = &stats->rows.items[id];
        const char *above = rests[row->parent];
        if (above && row->depth && row->label.kind != ROW_PART && row->label.kind != ROW_CALLER &&
            row->label.kind != ROW_CALLEE)
            rests[id] = *above ? path_text_after(above, stats_text(stats, row->name)) : above;
    }
    return rests;
}

int stats_find_row(const struct stats *stats, const char *path, uint32_t *id)
{
    const char **rests = follow_path(stats, path);
    uint32_t nearest = ALL_ROWS;
    for (uint32_t row = 1; row < stats->rows.count; row++)
        if (rests[row] && rests[row] > rests[nearest])
            nearest = row;
    bool is_found = !*rests[nearest];
    free(rests);
    if (is_found) {
        *id = nearest;
        return 0;
    }
    char *key = stats_key(stats, nearest);
    size_t listed = 0;
    error_set("there is no row '%s'; %s%s", path, nearest ? "below " : "at the top", key);
    for (uint32_t row = 1; row < stats->rows.count; row++) {
        const struct stats_row *child = &stats->rows.items[row];
        if (child->parent == nearest && child->depth && !child->group && child->label.kind != ROW_PART)
            error_list(listed++, stats_text(stats, child->name));
    }
    free(key);
    return fail(-ENOENT, "%s%s", error_message(), listed ? "" : " is nothing");
}

struct sorting {
    const struct stats *stats;
    int column; /* -1: by name */
    int direction;
    bool by_frame;
};

/* Equal values are ordered by what does not depend on the order in which threads found the rows. */
static int compare_names(const struct stats *stats, uint32_t first, uint32_t second)
{
    int order = 0;
    while (!order && first != second) {
        const struct stats_row *a = &stats->rows.items[first], *b = &stats->rows.items[second];
        if (a->label.kind == ROW_GROUPS + BY_FRAME && b->label.kind == a->label.kind)
            return COMPARE(a->label.number, b->label.number);
        order = a->name == b->name ? 0 : strcmp(stats_text(stats, a->name), stats_text(stats, b->name));
        order = order ? order : strcmp(stats_text(stats, a->label.file), stats_text(stats, b->label.file));
        order = order ? order : COMPARE(a->label.number, b->label.number);
        first = a->parent ? a->parent : a->group;
        second = b->parent ? b->parent : b->group;
        if (!first || !second)
            return order ? order : COMPARE(first, second);
    }
    return order;
}

static long double sort_value(const struct sorting *sorting, uint32_t id)
{
    long double value = stats_get(sorting->stats, id, sorting->column);
    return isnan(value) ? -INFINITY : sorting->direction * (sorting->stats->is_diff ? fabsl(value) : value);
}

static uint32_t frame_of(const struct stats *stats, const struct stats_row *row)
{
    return (row->group ? &stats->rows.items[row->group] : row)->label.number;
}

static int compare_rows(const void *first, const void *second, void *context)
{
    const struct sorting *sorting = context;
    const struct stats *stats = sorting->stats;
    uint32_t a_id = *(const uint32_t *)first, b_id = *(const uint32_t *)second;
    const struct stats_row *a = &stats->rows.items[a_id], *b = &stats->rows.items[b_id];
    if (sorting->by_frame && frame_of(stats, a) != frame_of(stats, b))
        return COMPARE(frame_of(stats, a), frame_of(stats, b));
    if (a->label.kind != b->label.kind)
        return COMPARE(a->label.kind, b->label.kind);
    if (sorting->column < 0)
        return sorting->direction * compare_names(stats, a_id, b_id);
    long double a_value = sort_value(sorting, a_id), b_value = sort_value(sorting, b_id);
    if (a_value != b_value)
        return COMPARE(b_value, a_value);
    return a->depth != b->depth ? COMPARE(a->depth, b->depth) : compare_names(stats, a_id, b_id);
}

static int default_column(const struct stats *stats, bool as_tree)
{
    if (stats->is_own)
        return stats->columns.count ? 0 : -1;
    if (stats->is_diff && strcmp(stats->compared, "total") != 0)
        return stats_column(stats, "delta");
    return stats_column(
        stats, (as_tree && stats->view != VIEW_BOTTOM_UP) || stats->view == VIEW_CALLERS ? "total" : "self");
}

int stats_order(const struct stats *stats, const struct query *query, enum row_set set, bool as_tree,
                u32_array *ids)
{
    struct sorting sorting = {stats, default_column(stats, as_tree), query->is_reversed ? -1 : 1,
                              stats->by == BY_FRAME && !query->sort && set != ROWS_OVERALL};
    if (query->sort && !strcmp(query->sort, "name"))
        sorting.column = -1;
    else if (query->sort && (sorting.column = stats_find_column(stats, query->sort)) < 0)
        return fail(sorting.column, "--sort: %s", error_message());
    /* A measurement has applied its own path, but a table may be asked for another. */
    bool has_path =
        query->path && stats_has_paths(stats) && stats->view != VIEW_BOTTOM_UP && set != ROWS_OF_GROUPS;
    if (has_path && stats_find_row(stats, query->path, &(uint32_t){0}) < 0)
        return -ENOENT;
    const char **rests = has_path ? follow_path(stats, query->path) : NULL;
    int hits = stats->view == VIEW_STACKS ? stats_column(stats, "hits") : -1,
        self = stats_column(stats, "self");
    ids->count = 0;
    for (uint32_t id = 1; id < stats->rows.count; id++)
        if (stats_row_is_in(stats, id, set) && (!rests || (rests[id] && !*rests[id])) &&
            stats_row_is_named(stats, query, id) &&
            (hits < 0 || stats_get(stats, id, hits) != 0 || stats_get(stats, id, self) != 0))
            array_push(ids, id);
    free(rests);
    if (ids->count)
        qsort_r(ids->items, ids->count, sizeof *ids->items, compare_rows, &sorting);
    return 0;
}

struct branch {
    uint32_t first_child, last_child, next_sibling, level;
    bool is_listed, is_kept;
};

static uint32_t listed_parent(const struct stats *stats, const struct branch *branches, uint32_t id)
{
    uint32_t parent = stats->rows.items[id].parent;
    return branches[parent].is_listed ? parent : ALL_ROWS;
}

void stats_order_as_tree(const struct stats *stats, u32_array *ids, size_t limit, u32_array *levels)
{
    struct branch *branches = memory_zeroed(stats->rows.count, sizeof *branches);
    u32_array waiting = {0}; /* no recursion: paths can be deep */
    array_each (id, ids)
        branches[*id].is_listed = true;
    for (size_t at = 0; at < ids->count && limit; at++) {
        for (uint32_t id = ids->items[at]; id && !branches[id].is_kept;
             id = listed_parent(stats, branches, id))
            array_push(&waiting, id);
        for (; waiting.count && limit; limit--) {
            uint32_t id = waiting.items[--waiting.count], parent = listed_parent(stats, branches, id);
            struct branch *above = &branches[parent];
            *(above->last_child ? &branches[above->last_child].next_sibling : &above->first_child) = id;
            above->last_child = id;
            branches[id].is_kept = true;
            branches[id].level = parent ? above->level + 1 : 0;
        }
    }
    ids->count = waiting.count = 0;
    for (array_push(&waiting, branches[ALL_ROWS].first_child); waiting.count;) {
        uint32_t id = waiting.items[--waiting.count];
        if (!id)
            continue;
        array_push(ids, id);
        array_push(levels, branches[id].level);
        array_push(&waiting, branches[id].next_sibling);
        array_push(&waiting, branches[id].first_child);
    }
    array_free(&waiting);
    free(branches);
}
