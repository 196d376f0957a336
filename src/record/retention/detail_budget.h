/* Chooses which of the kept stretches stay when the file is compacted. */
#ifndef JUDDER_RECORD_RETENTION_DETAIL_BUDGET_H
#define JUDDER_RECORD_RETENTION_DETAIL_BUDGET_H

#include "capture/filter/thinning.h"
#include "record/retention/keep_ranges.h"

/* The kept time, cut at the edges of all ranges, and what each piece takes of the file. */
struct detail_budget {
    const keep_range_array *ranges; /* ranked */
    interval_array pieces;
    struct piece_cost *costs;
};

void detail_budget_start(struct detail_budget *budget, const interval_array *kept,
                         const keep_range_array *ranges, int64_t now_ns);
void detail_budget_weigh(struct detail_budget *budget, struct block_buffers *buffers,
                         const struct raw_block *block);

/* Replaces `chosen` with stretches of about that many bytes in all. */
void detail_budget_spend(struct detail_budget *budget, double bytes, interval_array *chosen);
void detail_budget_free(struct detail_budget *budget);

#endif
