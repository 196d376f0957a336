/* A table's tree as the exporters of stacks need it: depth first, with siblings in the order of their names.
 */
#ifndef JUDDER_OUTPUT_EXPORT_OUTLINE_H
#define JUDDER_OUTPUT_EXPORT_OUTLINE_H

#include "analysis/stats/stats.h"
#include "base/units.h"

/* Unless the table is a diff, all amounts are on the new side. */
struct outline_node {
    const struct stats_row *row;
    const char *name;
    uint32_t parent, level; /* the first node stands for all, at level 0 */
    long double self[SIDES], total[SIDES], hits[SIDES];
};

struct outline {
    const struct stats *stats;
    ARRAY(struct outline_node) nodes; /* where --by splits the table, those of level 1 are its groups */
    enum side first_side;
};

int outline_make(struct outline *outline, const struct stats *stats);
void outline_free(struct outline *outline);

/* Numbers the distinct functions from 1. */
uint32_t outline_function(struct intern *functions, const struct outline_node *node);

/* With up to nine decimals, whatever the locale. */
struct spelled spell_decimal(long double amount);

#endif
