/* Turns the sums of a call tree's nodes into those of the rows that they are linked to.
 *
 * That happens for each frame, and its cost is the memory that it touches. So it works on a compact copy of
 * the tree, and on two sums at a time. */
#ifndef JUDDER_ANALYSIS_STATS_ROLL_UP_H
#define JUDDER_ANALYSIS_STATS_ROLL_UP_H

#include "analysis/stats/tallies.h"

struct worker;

enum pair_kind {
    PAIR_MAIN, /* the amount and the count */
    PAIR_LIVE, /* live and live_count */
    PAIR_REST, /* net and unfinished */
    PAIR_KINDS
};

enum {
    AMOUNT,
    COUNT
};

/* Indexed by AMOUNT and COUNT. */
typedef int64_t sum_pair __attribute__((vector_size(16), aligned(8)));

struct rolled_node {
    sum_pair own, below;
    uint32_t parent, first_feed, feed_count;
    bool is_hidden;
};

/* A slot collects the sums of a row. If one group has all of that row, the slot also serves its cell. */
struct slot_rows {
    uint32_t row, cell; /* the cell may be 0 */
};

struct slot_sums {
    sum_pair total, self;
};

/* Zeroed, it is that of an empty tree. */
struct roll_up {
    ARRAY(struct rolled_node) nodes;
    u32_array feeds; /* the links of the nodes, each as a slot and flags */
    ARRAY(struct slot_rows) rows;
    ARRAY(struct slot_sums) sums;
    bool is_of_entries;

    struct bit_set listed; /* the nodes that have sums, and their ancestors */
    u32_array order;
    byte_array is_filled;
    u32_array filled; /* slots */
};

/* Copies the tree as it is now. That gives the slots new numbers. */
void roll_up_copy_tree(struct roll_up *roll_up, const struct worker *worker);

static inline void roll_up_add(struct roll_up *roll_up, uint32_t node, sum_pair pair)
{
    roll_up->nodes.items[node].own += pair;
    for (; !bit_set_has(&roll_up->listed, node); node = roll_up->nodes.items[node].parent)
        bit_set_add(&roll_up->listed, node);
}

/* Moves what was added since the last time into the slots, in place of what they held, and lists those in
 * `filled`. */
void roll_up_fill_slots(struct roll_up *roll_up, enum pair_kind kind);

void slot_add_to_row(const struct slot_sums *slot, enum pair_kind kind, struct tallies *tallies,
                     uint32_t row);
void roll_up_free(struct roll_up *roll_up);

#endif
