#include "sampling/family.h"

#include <unistd.h>

void family_list(const struct scene *scene, pid_t pid, member_array *members)
{
    enum sampler_target target = scene->options.target;
    pid_array pids = {0}, tids = {0};
    struct map listed = {0};
    array_push(&pids, pid);
    if (target == TARGET_LAUNCHED) /* orphans have become our children */
        procfs_list_children(getpid(), getpid(), &pids);
    for (const struct seen_process *process = scene->processes; process && target != TARGET_SELF;
         process = process->hh.next)
        array_push(&pids, process->pid);
    for (size_t next = 0; next < pids.count; next++) {
        pid_t process = pids.items[next];
        if (map_get(&listed, (uint64_t)process) || (process == getpid() && target != TARGET_SELF))
            continue;
        map_put(&listed, (uint64_t)process, 1);
        tids.count = 0;
        procfs_list_threads(process, &tids);
        array_each (tid, &tids) {
            array_push(members, (struct member){process, *tid});
            if (target != TARGET_SELF)
                procfs_list_children(process, *tid, &pids);
        }
    }
    map_free(&listed);
    array_free(&tids);
    array_free(&pids);
}
