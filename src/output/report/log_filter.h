/* Applies --path, --category, --hide and --depth to the paths of a log, as the statistics do. */
#ifndef JUDDER_OUTPUT_REPORT_LOG_FILTER_H
#define JUDDER_OUTPUT_REPORT_LOG_FILTER_H

#include "analysis/query/paths.h"
#include "analysis/query/selection.h"

struct filtered_path {
    const char *rest; /* what it leaves of --path, or NULL where it goes elsewhere */
    uint32_t depth;   /* without the zones that are left out */
    bool shows_zone, shows_notes;
};

/* Zeroed but for the first two, it is ready. */
struct log_filter {
    const struct selection *selection;
    struct paths *paths;
    ARRAY(struct filtered_path) known;
};

struct filtered_path log_filter_path(struct log_filter *filter, uint32_t path);

/* Fails unless --path exists, with the names that could have followed the longest part that does. */
int log_filter_check_path(struct log_filter *filter);

#endif
