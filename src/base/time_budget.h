/* Holds occasional slow work to a share of one processor, while letting a burst of it through. */
#ifndef JUDDER_BASE_TIME_BUDGET_H
#define JUDDER_BASE_TIME_BUDGET_H

#include "base/memory.h"

/* With the first two fields set, it is full. */
struct time_budget {
    int64_t burst_ns, share_divisor;
    int64_t repaid_ns; /* when all that was spent will have been earned */
};

static inline void time_budget_spend(struct time_budget *budget, int64_t now_ns, int64_t spent_ns)
{
    budget->repaid_ns = MAX(budget->repaid_ns, now_ns) + spent_ns * budget->share_divisor;
}

/* From when on more may be spent. */
static inline int64_t time_budget_opens_ns(const struct time_budget *budget)
{
    return budget->repaid_ns - budget->burst_ns * budget->share_divisor;
}

#endif
