/* Finds out, at almost no cost, when one of the recorded processes begins to listen on a TCP port. */
#ifndef JUDDER_RECORD_SOURCES_REQUESTS_LISTENING_H
#define JUDDER_RECORD_SOURCES_REQUESTS_LISTENING_H

#include "base/map.h"
#include "base/time_budget.h"

/* Zeroed, it is ready. */
struct listening {
    bool is_unknowable;
    struct map inodes; /* of the network's listeners */
    int64_t first_ns, checked_ns;
    int64_t changed_ns; /* when a new one was last seen */
    struct map cleared; /* the processes that had none since */
    struct time_budget budget;
};

bool listening_is_due(const struct listening *listening, int64_t now_ns);

/* Looks in the network of the process `root`. */
bool listening_check(struct listening *listening, pid_t root, const pid_array *pids, int64_t now_ns);
void listening_free(struct listening *listening);

#endif
