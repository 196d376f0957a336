/* Follows the limits on CPU time that cgroups set for the program's processes. */
#ifndef JUDDER_RECORD_SOURCES_WAITS_QUOTAS_H
#define JUDDER_RECORD_SOURCES_WAITS_QUOTAS_H

#include "os/cgroups.h"
#include "record/sources/sampler/thread_table.h"

/* Zeroed, it is ready. */
struct quotas {
    struct cgroup_mount mount;
    ARRAY(struct quota) all;
    int64_t found_ns; /* when a process's were last looked for */
};

/* Keeps the readings fresh for a process that runs. It costs next to nothing if there is no limit. */
void quotas_tend(struct quotas *quotas, struct seen_process *process, int64_t now_ns);

struct throttling {
    const char *cgroup; /* NULL: there was none */
    bool is_sure;       /* or else it may have been long before */
};

/* Which limit held the process back for most of a wait for a processor that has just ended. */
struct throttling quotas_find(struct quotas *quotas, const struct seen_process *process, int64_t start_ns,
                              int64_t end_ns);
void quotas_free(struct quotas *quotas);

#endif
