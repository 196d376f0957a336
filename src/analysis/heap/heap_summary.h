/* How the heap grew, who held it at its peak, and what leaked. */
#ifndef JUDDER_ANALYSIS_HEAP_HEAP_SUMMARY_H
#define JUDDER_ANALYSIS_HEAP_HEAP_SUMMARY_H

#include "analysis/query/paths.h"
#include "analysis/query/selection.h"

struct heap_amount {
    uint64_t count;
    int64_t bytes;
};

/* The blocks of one line of the program's own code. */
struct heap_site {
    uint32_t site;
    struct heap_amount amount;
};
typedef ARRAY(struct heap_site) heap_site_array;

/* One of some equal stretches of time. The sizes are of the whole heap, whichever threads are selected. */
struct heap_stretch {
    int64_t start_ns, largest, last;
};

/* The blocks allocated in a path of zones less those freed there: in all, and outside its children. */
struct zone_growth {
    uint32_t path;
    int64_t allocated, freed, self;
};

struct heap_summary {
    struct heap_amount allocated, temporary, peak, leaked;
    int64_t peak_ns;
    heap_site_array holders, leakers; /* largest first */
    ARRAY(struct heap_stretch) stretches;
    struct paths zones;
    ARRAY(struct zone_growth) growths; /* largest own change first */
};

int heap_summarize(struct heap_summary *summary, const struct selection *selection, size_t stretches);
void heap_summary_free(struct heap_summary *summary);

#endif
