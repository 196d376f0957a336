#include "record/sources/sampler/perf/family.h"

#include "record/sources/sampler/cpu_ledger.h"

#include <unistd.h>

void family_list(const struct thread_table *table, pid_t pid, member_array *members)
{
    enum sampler_target target = table->options.target;
    pid_array pids = {0}, tids = {0};
    struct map listed = {0};
    array_push(&pids, pid);
    if (target != TARGET_SELF)
        ordered_map_each (const struct seen_process, process, &table->processes)
            array_push(&pids, process->pid);
    for (size_t next = 0; next < pids.count; next++) {
        pid_t process = pids.items[next];
        if (map_get(&listed, (uint64_t)process) || process == table->outsider ||
            (process == getpid() && target != TARGET_SELF))
            continue;
        map_put(&listed, (uint64_t)process, 1);
        procfs_list_threads(process, &tids);
        array_each (tid, &tids) {
            array_push(members, (struct member){process, *tid});
            if (target != TARGET_SELF)
                procfs_add_children(process, *tid, &pids);
        }
    }
    map_free(&listed);
    array_free(&tids);
    array_free(&pids);
}

struct seen_thread *family_adopt_running(struct thread_table *table, struct member member, int64_t time_ns)
{
    bool is_first = !thread_table_process(table, member.pid);
    struct seen_thread *thread = thread_table_adopt_thread(table, member.pid, member.tid, time_ns);
    if (is_first)
        thread->process->account = cpu_ledger_opening(member.pid);
    return thread;
}
