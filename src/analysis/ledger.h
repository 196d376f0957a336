/* Where the time of a few frames went: for each, how long every path was innermost on every track. */
#ifndef JUDDER_ANALYSIS_LEDGER_H
#define JUDDER_ANALYSIS_LEDGER_H

#include "analysis/frames.h"
#include "analysis/paths.h"

struct ledger_cell {
    uint32_t track, path;
    uint64_t count;
    int64_t ns;
    /* Of its stretches, which may end after the frame does. */
    int64_t longest_ns, longest_end_ns, last_end_ns;
};

struct ledger {
    const struct frame *frame;
    ARRAY(struct ledger_cell) cells;
    struct map index;
};

/* Each ledger comes with its frame set. */
void ledgers_fill_from_zones(struct ledger *ledgers, size_t count, struct capture *capture,
                             struct paths *paths);
void ledger_free(struct ledger *ledger);

#endif
