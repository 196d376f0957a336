/* Sums whole blocks of zones by path, far faster than by going through their slices. */
#ifndef JUDDER_ANALYSIS_ZONE_TOTALS_H
#define JUDDER_ANALYSIS_ZONE_TOTALS_H

#include "analysis/paths.h"
#include "capture/zone_decoder.h"

struct path_total {
    uint32_t path;
    uint64_t count, unfinished;
    int64_t self_ns;
};

/* Zeroed but for `paths`, it is ready. */
struct zone_totals {
    struct paths *paths;
    ARRAY(struct turn) turns;
};

/* Adds the rest of a block, which starts with `path` innermost. Returns the path that is innermost at its
 * end. */
uint32_t zone_totals_add(struct zone_totals *totals, struct zone_decoder decoder, uint32_t path);

/* Gives the sums, perhaps several for one path, and frees them. */
void zone_totals_finish(struct zone_totals *totals,
                        void (*take)(void *context, const struct path_total *total), void *context);

#endif
