#include "output/view_model/flame.h"

#include <math.h>
#include <xxhash.h>

enum {
    ID_BITS = 52, /* exact in a JavaScript number */
    MAX_LEVELS = 256,
    NODES_PER_COLUMN = 8,
    MIN_NODES = 2048,
};

struct node {
    uint64_t id;
    double weight;
    bool is_above_root, is_below_root; /* the root is both */
};

struct flame {
    const struct stats *stats;
    struct node *nodes; /* by row */
};

static double value_of(const struct stats *stats, uint32_t row, int column)
{
    long double value = column < 0 ? 0 : stats_get(stats, row, column);
    return isnan(value) ? 0 : (double)value;
}

/* Ids follow from the names, so that they hold for any selection. Returns the root's row. */
static uint32_t describe_rows(const struct flame *flame, uint64_t root_id)
{
    const struct stats *stats = flame->stats;
    int one = stats_column(stats, stats->is_diff ? "old" : "total"), other = stats_column(stats, "new");
    uint32_t root = ALL_ROWS;
    for (uint32_t at = 0; at < stats->rows.count; at++) {
        const struct stats_row *row = &stats->rows.items[at];
        const char *name = stats_text(stats, row->name);
        struct node *node = &flame->nodes[at];
        if (at && row->label.kind != ROW_PATH && row->label.kind != ROW_OBJECT)
            continue;
        node->id =
            at ? XXH3_64bits_withSeed(name, strlen(name), flame->nodes[row->parent].id) >> (64 - ID_BITS) : 0;
        node->weight = row->group ? 0 : MAX(value_of(stats, at, one), value_of(stats, at, other));
        root = node->id == root_id && node->weight > 0 ? at : root;
    }
    return root;
}

static int heaviest_first(const void *first, const void *second, void *context)
{
    const struct flame *flame = context;
    uint32_t a = *(const uint32_t *)first, b = *(const uint32_t *)second;
    double a_weight = flame->nodes[a].is_above_root ? INFINITY : flame->nodes[a].weight,
           b_weight = flame->nodes[b].is_above_root ? INFINITY : flame->nodes[b].weight;
    return a_weight != b_weight ? COMPARE(b_weight, a_weight) : COMPARE(a, b);
}

static int by_depth_and_name(const void *first, const void *second, void *context)
{
    const struct stats *stats = ((const struct flame *)context)->stats;
    const struct stats_row *a = &stats->rows.items[*(const uint32_t *)first],
                           *b = &stats->rows.items[*(const uint32_t *)second];
    return a->depth != b->depth ? COMPARE(a->depth, b->depth)
                                : strcmp(stats_text(stats, a->name), stats_text(stats, b->name));
}

static void choose_rows(struct flame *flame, uint32_t root, size_t width, u32_array *chosen)
{
    const struct stats_row *rows = flame->stats->rows.items;
    struct node *nodes = flame->nodes;
    array_push(chosen, ALL_ROWS);
    nodes[root].is_below_root = nodes[ALL_ROWS].is_above_root = true;
    for (uint32_t at = root; at; at = rows[at].parent)
        nodes[at].is_above_root = true;
    for (uint32_t at = 1; at < flame->stats->rows.count; at++) {
        nodes[at].is_below_root |= nodes[rows[at].parent].is_below_root && nodes[at].weight > 0 &&
                                   nodes[at].weight * (double)width >= nodes[root].weight &&
                                   rows[at].depth <= rows[root].depth + MAX_LEVELS;
        if (nodes[at].is_below_root || nodes[at].is_above_root)
            array_push(chosen, at);
    }
    /* A parent is at least as heavy as its child and has a lower row, so it is kept first. */
    qsort_r(chosen->items, chosen->count, sizeof *chosen->items, heaviest_first, flame);
    chosen->count = MIN(chosen->count, rows[root].depth + MAX(NODES_PER_COLUMN * width, MIN_NODES));
    qsort_r(chosen->items, chosen->count, sizeof *chosen->items, by_depth_and_name, flame);
}

void flame_write(const struct stats *stats, uint64_t root_id, size_t width, struct json *json)
{
    const char *const *keys = stats->is_diff
                                  ? (const char *const[]){"old", "new", "self_old", "self_new", NULL}
                                  : (const char *const[]){"total", "self", "count", NULL};
    struct flame flame = {stats, memory_zeroed(stats->rows.count, sizeof *flame.nodes)};
    u32_array chosen = {0};
    choose_rows(&flame, describe_rows(&flame, root_id), width, &chosen);
    json_string(json, "of", stats->series);
    json_string(json, "unit", stats->unit);
    json_bool(json, "per_frame", stats->is_per_frame);
    json_open_array(json, "nodes");
    array_each (at, &chosen) {
        const struct stats_row *row = &stats->rows.items[*at];
        json_open_object(json, NULL);
        json_integer(json, "id", (int64_t)flame.nodes[*at].id);
        if (*at)
            json_integer(json, "parent", (int64_t)flame.nodes[row->parent].id);
        else
            json_null(json, "parent");
        json_string(json, "name", stats_text(stats, row->name));
        json_string(json, "category", row->category ? stats_text(stats, row->category) : NULL);
        json_string(json, "file", row->file ? stats_text(stats, row->file) : NULL);
        json_integer(json, "line", row->line);
        for (const char *const *key = keys; *key; key++)
            json_real(json, *key, value_of(stats, *at, stats_column(stats, *key)));
        json_close_object(json);
    }
    json_close_array(json);
    array_free(&chosen);
    free(flame.nodes);
}
