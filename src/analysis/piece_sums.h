/* What the samples and waits of one cause have in common. */
#ifndef JUDDER_ANALYSIS_PIECE_SUMS_H
#define JUDDER_ANALYSIS_PIECE_SUMS_H

#include "analysis/ledger.h"

struct zone_share {
    uint32_t path;
    double ns;
};

/* Zeroed, it is empty. */
struct piece_sums {
    size_t count;
    double ns, guessed_ns, kinds_ns[CAUSE_KINDS];
    int64_t start_ns, end_ns;
    const struct piece *longest, *longest_of_kind[CAUSE_KINDS];
    ARRAY(struct zone_share) zones;
};

/* `ns` is how much of the piece counts. */
void piece_sums_add(struct piece_sums *sums, const struct piece *piece, double ns);
uint32_t piece_sums_main_zone(const struct piece_sums *sums);

bool path_lies_under(const struct paths *paths, uint32_t path, uint32_t ancestor);

/* The zone that zones alone would name, if most of the time lies in it, and else the main one. */
struct finding piece_sums_zone(const struct piece_sums *sums, const struct paths *zones,
                               const cause_array *by_zone);

/* Fills in a culprit's track, kind and end, after its function. */
void piece_sums_describe(const struct piece_sums *sums, struct culprit *culprit);
void piece_sums_free(struct piece_sums *sums);

#endif
