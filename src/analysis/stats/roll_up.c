#include "analysis/stats/roll_up.h"

#include "analysis/stats/worker.h"

enum {
    FLAG_BITS = 3
};

static uint32_t add_slot(struct roll_up *roll_up, struct map *slots, struct slot_rows rows)
{
    array_push(&roll_up->rows, rows);
    map_put(slots, rows.row, (uint32_t)roll_up->rows.count);
    return (uint32_t)roll_up->rows.count;
}

/* A row and its cell share a slot if each link to the row comes with an equal one to that cell. */
static void find_shared_slots(struct roll_up *roll_up, const struct worker *worker, struct map *slots)
{
    array_each (link, &worker->links) {
        if (link->is_to_cell)
            continue;
        bool has_twin =
            link < array_last(&worker->links) && link[1].is_to_cell && link[1].flags == link->flags;
        struct slot_rows rows = {link->row, has_twin ? link[1].row : 0};
        uint32_t number = map_get(slots, link->row) ?: add_slot(roll_up, slots, rows);
        if (roll_up->rows.items[number - 1].cell != rows.cell)
            roll_up->rows.items[number - 1].cell = 0;
    }
}

static void add_feeds(struct roll_up *roll_up, const struct link *links, size_t count, struct map *slots)
{
    uint32_t number = 0;
    for (const struct link *link = links; link < links + count; link++) {
        if (link->is_to_cell && roll_up->rows.items[number - 1].cell)
            continue;
        number = map_get(slots, link->row) ?: add_slot(roll_up, slots, (struct slot_rows){link->row, 0});
        array_push(&roll_up->feeds, (number - 1) << FLAG_BITS | link->flags);
    }
}

void roll_up_copy_tree(struct roll_up *roll_up, const struct worker *worker)
{
    roll_up_free(roll_up);
    roll_up->is_of_entries = worker->measure->series;
    struct map slots = {0}; /* by row: its number, plus 1 */
    find_shared_slots(roll_up, worker, &slots);
    array_extend(&roll_up->nodes, worker->nodes.count);
    for (uint32_t node = 0; node < worker->nodes.count; node++) {
        const struct node_view *view = &worker->views.items[node];
        uint32_t first_feed = (uint32_t)roll_up->feeds.count;
        if (view->link_count)
            add_feeds(roll_up, worker->links.items + view->first_link, view->link_count, &slots);
        roll_up->nodes.items[node] =
            (struct rolled_node){.parent = worker->nodes.items[node].parent,
                                 .first_feed = first_feed,
                                 .feed_count = (uint32_t)roll_up->feeds.count - first_feed,
                                 .is_hidden = view->is_hidden};
    }
    map_free(&slots);
    bit_set_reserve(&roll_up->listed, roll_up->nodes.count);
    array_extend(&roll_up->sums, roll_up->rows.count);
    array_extend(&roll_up->is_filled, roll_up->rows.count);
    array_reserve(&roll_up->filled, roll_up->rows.count + 1);
}

/* What a slot takes of a node's sums, as masks: the flags follow no pattern that branches could learn. */
struct shares {
    sum_pair total_of_own, total_of_below, self_of_own;
};

/* A zone's count is its calls, but a function's is all the entries that have it on their stack. */
static struct shares shares_of(unsigned flags, bool counts_below)
{
    int64_t self = flags & TAKES_SELF ? -1 : 0, below = flags & TAKES_SUBTREE ? -1 : 0,
            own = flags & TAKES_OWN_PART ? ~below : 0;
    return (struct shares){{own, counts_below ? own : -1}, {below, counts_below ? below : 0}, {self, self}};
}

static void empty_slots(struct roll_up *roll_up)
{
    array_each (slot, &roll_up->filled) {
        roll_up->sums.items[*slot] = (struct slot_sums){0};
        roll_up->is_filled.items[*slot] = false;
    }
}

void roll_up_fill_slots(struct roll_up *roll_up, enum pair_kind kind)
{
    empty_slots(roll_up);
    struct shares shares[1 << FLAG_BITS];
    for (unsigned flags = 0; flags < COUNT_OF(shares); flags++)
        shares[flags] = shares_of(flags, roll_up->is_of_entries && kind != PAIR_REST);
    const sum_pair kept_if_hidden = {-1, roll_up->is_of_entries ? -1 : 0};
    struct rolled_node *nodes = roll_up->nodes.items;
    struct slot_sums *sums = roll_up->sums.items;
    uint8_t *is_filled = roll_up->is_filled.items;
    const uint32_t *feeds = roll_up->feeds.items;
    uint32_t *filled = roll_up->filled.items;

    /* Children have higher numbers than their parents. The first is NO_NODE, the parent of the roots. */
    bit_set_drain(&roll_up->listed, &roll_up->order);
    const uint32_t *order = roll_up->order.items;
    for (size_t left = roll_up->order.count; left > 1; left--) {
        struct rolled_node *node = &nodes[order[left - 1]], *parent = &nodes[node->parent];
        sum_pair own = node->own, below = node->below;
        if (node->is_hidden)
            parent->own += own & kept_if_hidden;
        else
            below += own;
        parent->below += below;
        node->own = node->below = (sum_pair){0};
        for (uint32_t at = node->first_feed, end = at + node->feed_count; at < end; at++) {
            uint32_t slot = feeds[at] >> FLAG_BITS;
            const struct shares *share = &shares[feeds[at] % COUNT_OF(shares)];
            sums[slot].total += (own & share->total_of_own) | (below & share->total_of_below);
            sums[slot].self += own & share->self_of_own;
            *filled = slot;
            filled += !is_filled[slot];
            is_filled[slot] = true;
        }
    }
    nodes[NO_NODE].below = (sum_pair){0};
    roll_up->filled.count = (size_t)(filled - roll_up->filled.items);
}

void slot_add_to_row(const struct slot_sums *slot, enum pair_kind kind, struct tallies *tallies, uint32_t row)
{
    static const enum column_id totals[PAIR_KINDS][2] = {
        {COLUMN_TOTAL, COLUMN_COUNT}, {COLUMN_LIVE, COLUMN_LIVE_COUNT}, {COLUMN_NET, COLUMN_UNFINISHED}};
    tallies_add(tallies, row, totals[kind][AMOUNT], slot->total[AMOUNT]);
    tallies_add(tallies, row, totals[kind][COUNT], slot->total[COUNT]);
    if (kind == PAIR_MAIN) {
        tallies_add(tallies, row, COLUMN_SELF, slot->self[AMOUNT]);
        tallies_add(tallies, row, COLUMN_HITS, slot->self[COUNT]);
    }
}

void roll_up_free(struct roll_up *roll_up)
{
    array_free(&roll_up->nodes);
    array_free(&roll_up->feeds);
    array_free(&roll_up->rows);
    array_free(&roll_up->sums);
    bit_set_free(&roll_up->listed);
    array_free(&roll_up->order);
    array_free(&roll_up->is_filled);
    array_free(&roll_up->filled);
}
