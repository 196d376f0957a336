#include "record/launch/descendants.h"

#include "os/procfs.h"

#include <unistd.h>

enum {
    REST_PER_WORK = 2000
};

/* Orphans have become our children too. */
static bool is_the_programs(const struct launch *launch, pid_t child, pid_t watcher)
{
    return child != launch->signals.witness.pid && child != watcher &&
           !pids_include(&launch->earlier_children, child);
}

void descendants_list(const struct launch *launch, pid_t watcher, pid_array *pids)
{
    if (launch->is_foreign) {
        procfs_list_family(launch->pid, getpid(), pids);
        return;
    }
    pid_array ids = {0};
    procfs_add_children(getpid(), getpid(), &ids);
    if (!launch->has_exited && !pids_include(&ids, launch->pid))
        array_push(&ids, launch->pid);
    array_each (child, &ids)
        if (is_the_programs(launch, *child, watcher))
            array_push(pids, *child);
    for (size_t next = 0; next < pids->count; next++)
        procfs_add_all_children(pids->items[next], pids);
    array_free(&ids);
}

int64_t look_rest_ns(int64_t elapsed_ns, int64_t work_ns)
{
    return MIN(elapsed_ns / 8, work_ns * REST_PER_WORK);
}
