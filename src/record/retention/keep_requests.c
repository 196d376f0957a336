#include "record/retention/keep_requests.h"

#include "base/time_budget.h"
#include "base/units.h"

#define MARGIN_NS (20 * MILLISECOND_NS) /* for the turns at its ends, and some typical ones */
#define BURST_NS (5 * SECOND_NS)

enum {
    SHARE_DIVISOR = 50
};

static bool fits_share(struct keep_requests *kept, const struct event *mark)
{
    struct time_budget budget = {BURST_NS, SHARE_DIVISOR, kept->repaid_ns};
    if (mark->duration_ns <= kept->longest_ns && mark->time_ns < time_budget_opens_ns(&budget))
        return false;
    time_budget_spend(&budget, mark->time_ns, MIN(mark->duration_ns + 2 * MARGIN_NS, BURST_NS));
    *kept = (struct keep_requests){MAX(kept->longest_ns, mark->duration_ns), budget.repaid_ns};
    return true;
}

void keep_requests_take(struct keep_requests *kept, const struct event *mark, int64_t slow_ns,
                        keep_range_array *ranges)
{
    if (slow_ns ? mark->duration_ns <= slow_ns : !fits_share(kept, mark))
        return;
    struct interval time = {MAX(mark->time_ns - MARGIN_NS, 0), mark->time_ns + mark->duration_ns + MARGIN_NS};
    keep_ranges_add(ranges, (struct keep_range){time, KEEP_SLOW, mark->duration_ns, mark->time_ns});
}
