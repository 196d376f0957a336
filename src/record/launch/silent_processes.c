#include "record/launch/silent_processes.h"

#include "base/units.h"
#include "os/cpu_time.h"
#include "record/launch/descendants.h"

#define SHORTEST_REST_NS (40 * MILLISECOND_NS)

enum {
    SURE_LOOKS = 2, /* one may fall in the moment before a program joins */
};

struct watched_process {
    pid_t pid;
    uint64_t image;
    struct task_name name;
    struct silence silence;
    unsigned silent_looks;
    bool is_listed;
};

static void conclude(struct silent_processes *silent, struct watched_process *process)
{
    struct silent_group *group = &silent->groups[process->silence.cause];
    unsigned missing = process->silent_looks < SURE_LOOKS ? 0 : process->silence.missing;
    if (missing && (!group->count++ || missing & ~group->missing & MISSING_ZONES))
        *group = (struct silent_group){group->count, process->pid, process->name, missing};
    ordered_map_remove(&silent->watched, process);
}

static void look_at(struct silent_processes *silent, pid_t pid, unsigned wanted)
{
    struct watched_process *process = ordered_map_find(&silent->watched, 0, (uint64_t)pid);
    uint64_t image = procfs_image_signature(pid);
    if (!image || image == IMAGE_IN_EXEC)
        return;
    if (process && process->image != image) {
        conclude(silent, process);
        process = NULL;
    }
    if (!process) {
        process = ordered_map_add(&silent->watched, 0, (uint64_t)pid, sizeof *process);
        *process = (struct watched_process){pid, image, .name = procfs_name(pid, pid)};
    }
    process->is_listed = true;
    struct silence silence;
    /* An exit or an exec cuts the files short. */
    if (process->silence.is_heard || !silence_examine(pid, wanted, &silence) ||
        procfs_image_signature(pid) != image)
        return;
    process->silence = silence;
    process->silent_looks = silence.missing ? process->silent_looks + 1 : 0;
}

void silent_processes_look(struct silent_processes *silent, const struct launch *launch, pid_t watcher,
                           unsigned wanted)
{
    int64_t now_ns = monotonic_ns();
    if (now_ns < silent->next_look_ns)
        return;
    int64_t before_ns = cpu_time_of_caller();
    pid_array pids = {0};
    descendants_list(launch, watcher, &pids);
    array_each (pid, &pids)
        look_at(silent, *pid, wanted);
    array_free(&pids);
    bool is_unsure = false;
    ordered_map_each (struct watched_process, process, &silent->watched) {
        is_unsure |= process->is_listed && process->silent_looks == SURE_LOOKS - 1;
        if (process->is_listed)
            process->is_listed = false;
        else
            conclude(silent, process);
    }
    int64_t work_ns = cpu_time_of_caller() - before_ns;
    silent->first_look_ns = silent->first_look_ns ? silent->first_look_ns : now_ns;
    /* A new suspect gets its second look at once. */
    int64_t rest_ns = look_rest_ns(now_ns - silent->first_look_ns, work_ns);
    silent->is_hurried = is_unsure && !silent->is_hurried;
    silent->next_look_ns = now_ns + MAX(SHORTEST_REST_NS, silent->is_hurried ? 0 : rest_ns);
}

void silent_processes_finish(struct silent_processes *silent)
{
    ordered_map_each (struct watched_process, process, &silent->watched)
        conclude(silent, process);
    ordered_map_free(&silent->watched);
}
