/* Infers from the timing who ended a wait, where nothing recorded tells. docs/internals/why-method.md gives
 * the rules. */
#ifndef JUDDER_ANALYSIS_WHY_WAKERS_H
#define JUDDER_ANALYSIS_WHY_WAKERS_H

#include "analysis/why/stretches.h"

enum {
    MAX_CHAIN = 8,
    MAX_EXAMINATIONS = 64, /* for one cause, however many threads there are */
};

/* The threads that wait for each other so far. */
struct chain {
    const struct comparison *comparison;
    uint32_t tracks[MAX_CHAIN + 1];
    size_t length;
    int examinations_left;
};

static inline bool chain_has(const struct chain *chain, uint32_t track)
{
    for (size_t i = 0; i < chain->length; i++)
        if (chain->tracks[i] == track)
            return true;
    return false;
}

/* The next step, by any means. It is waits_for.c's. */
bool chain_find_link(struct chain *chain, const struct stretch *waiter, struct stretch *other,
                     struct link *link);

/* `pid` is the process that the waker must be in, or 0. */
bool infer_waker(struct chain *chain, const struct stretch *waiter, uint32_t pid, struct stretch *waker);
bool infer_waker_of_zone(const struct comparison *comparison, const struct culprit *waiter,
                         struct culprit *waker);

#endif
