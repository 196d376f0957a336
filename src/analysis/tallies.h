/* The first pass of the statistics: what each path holds by itself, without its children. */
#ifndef JUDDER_ANALYSIS_TALLIES_H
#define JUDDER_ANALYSIS_TALLIES_H

#include "analysis/paths.h"
#include "analysis/selection.h"

struct tally {
    int64_t self;
    uint64_t count, unfinished;
    uint32_t group; /* of a root: the track or the zone's name that it keeps apart */
};
typedef ARRAY(struct tally) tally_array;

/* Each adds to `paths`, and leaves a tally for every path. */
void tally_zones(tally_array *tallies, struct paths *paths, const struct selection *selection);
void tally_series(tally_array *tallies, struct paths *paths, const struct selection *selection,
                  const struct capture_series *series);

#endif
