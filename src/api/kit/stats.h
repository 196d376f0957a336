#ifndef JUDDER_API_KIT_STATS_H
#define JUDDER_API_KIT_STATS_H

#include "analysis/stats/diff.h"
#include "api/kit/capture.h"
#include "api/kit/query.h"

/* Its table is that of the measurement or of the diff, if it has one. */
struct judder_stats {
    struct stats *table;
    struct judder_query *query;
    struct capture *capture;
    struct measure *measure;
    struct diff *diff;
    struct stats own;
    u32_array ids; /* these two were handed out last */
    char *key;
};

#endif
