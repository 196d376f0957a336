/* Says which of a server's timed requests deserve their detail. They are no loop: only slow ones have marks,
 * which overlap and come late. */
#ifndef JUDDER_RECORD_RETENTION_KEEP_REQUESTS_H
#define JUDDER_RECORD_RETENTION_KEEP_REQUESTS_H

#include "capture/model/model.h"
#include "record/retention/keep_ranges.h"

/* Zeroed, it is ready. */
struct keep_requests {
    int64_t longest_ns, repaid_ns;
};

/* Without `slow_ns` they may take a share of the time, since a server's every request may be timed. */
void keep_requests_take(struct keep_requests *kept, const struct event *mark, int64_t slow_ns,
                        keep_range_array *ranges);

#endif
