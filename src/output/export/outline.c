#include "output/export/outline.h"

#include "analysis/stats/order.h"
#include "base/error.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

static uint32_t parent_of(const struct stats_row *row)
{
    return row->parent ? row->parent : row->group;
}

/* The last comes first, since they are taken off a stack. */
static int by_parent_and_name(const void *first, const void *second, void *context)
{
    const struct stats *stats = context;
    const struct stats_row *a = &stats->rows.items[*(const uint32_t *)second],
                           *b = &stats->rows.items[*(const uint32_t *)first];
    if (parent_of(a) != parent_of(b))
        return COMPARE(parent_of(b), parent_of(a));
    int order = strverscmp(stats_text(stats, a->name), stats_text(stats, b->name));
    return order ? order : COMPARE(a->label.number, b->label.number);
}

static long double amount_of(const struct stats *stats, uint32_t row, int column)
{
    return column >= 0 && stats_row_is_in(stats, row, ROWS_MAIN) ? fmaxl(stats_get(stats, row, column), 0)
                                                                 : 0;
}

static int side_column(const struct stats *stats, const char *name, enum side side)
{
    if (!stats->is_diff)
        return side == SIDE_NEW ? stats_column(stats, name) : -1;
    char full[32];
    snprintf(full, sizeof full, "%s%s", name, column_diff_suffixes[side]);
    return stats_column(stats, full);
}

/* The rows that have an amount or lead to one, sorted. */
static void list_rows(const struct stats *stats, u32_array *ids)
{
    bool *is_needed = memory_zeroed(stats->rows.count, sizeof *is_needed);
    for (uint32_t id = (uint32_t)stats->rows.count - 1; id; id--) {
        if (!is_needed[id] && !stats_row_is_in(stats, id, ROWS_MAIN))
            continue;
        is_needed[parent_of(&stats->rows.items[id])] = true;
        array_push(ids, id);
    }
    free(is_needed);
    if (ids->count)
        qsort_r(ids->items, ids->count, sizeof *ids->items, by_parent_and_name, (void *)stats);
}

static void add_nodes(struct outline *outline, const u32_array *ids)
{
    const struct stats *stats = outline->stats;
    struct place {
        uint32_t first_child, node; /* the first counts positions in `ids` from 1 */
    } *places = memory_zeroed(stats->rows.count, sizeof *places);
    for (uint32_t at = (uint32_t)ids->count; at; at--)
        places[parent_of(&stats->rows.items[ids->items[at - 1]])].first_child = at;
    int selves[SIDES], hits[SIDES];
    for (enum side side = 0; side < SIDES; side++) {
        selves[side] = side_column(stats, "self", side);
        hits[side] = side_column(stats, "hits", side);
    }
    u32_array waiting = {0};
    for (array_push(&waiting, ALL_ROWS); waiting.count;) {
        uint32_t id = waiting.items[--waiting.count];
        const struct stats_row *row = &stats->rows.items[id];
        struct outline_node node = {row, id ? stats_text(stats, row->name) : "all",
                                    .parent = places[parent_of(row)].node};
        node.name = *node.name ? node.name : "[unnamed]";
        node.level = id ? outline->nodes.items[node.parent].level + 1 : 0;
        for (enum side side = 0; side < SIDES; side++) {
            node.self[side] = node.total[side] = amount_of(stats, id, selves[side]);
            node.hits[side] = amount_of(stats, id, hits[side]);
        }
        places[id].node = (uint32_t)outline->nodes.count;
        array_push(&outline->nodes, node);
        for (size_t at = places[id].first_child;
             at && at <= ids->count && parent_of(&stats->rows.items[ids->items[at - 1]]) == id; at++)
            array_push(&waiting, ids->items[at - 1]);
    }
    array_free(&waiting);
    free(places);
}

int outline_make(struct outline *outline, const struct stats *stats)
{
    if (!stats_has_paths(stats) || stats->view == VIEW_BOTTOM_UP || side_column(stats, "self", SIDE_NEW) < 0)
        return fail(-EINVAL,
                    "only statistics with the view tree and the column self can be written as stacks");
    *outline = (struct outline){stats, .first_side = stats->is_diff ? SIDE_OLD : SIDE_NEW};
    u32_array ids = {0};
    list_rows(stats, &ids);
    add_nodes(outline, &ids);
    array_free(&ids);
    for (struct outline_node *node = array_last(&outline->nodes); node->level; node--)
        for (enum side side = 0; side < SIDES; side++)
            outline->nodes.items[node->parent].total[side] += node->total[side];
    return 0;
}

void outline_free(struct outline *outline)
{
    array_free(&outline->nodes);
}

uint32_t outline_function(struct intern *functions, const struct outline_node *node)
{
    const uint32_t key[] = {node->row->name, node->row->category, node->row->file, node->row->line};
    return intern_bytes(functions, key, sizeof key);
}

struct spelled spell_decimal(long double amount)
{
    struct spelled spelled;
    uint64_t whole = (uint64_t)amount, billionths = (uint64_t)llroundl((amount - whole) * 1e9L);
    int length = snprintf(spelled.text, sizeof spelled.text, "%" PRIu64 ".%09" PRIu64,
                          whole + billionths / SECOND_NS, billionths % SECOND_NS);
    while (spelled.text[length - 1] == '0')
        length--;
    spelled.text[length - (spelled.text[length - 1] == '.')] = '\0';
    return spelled;
}
