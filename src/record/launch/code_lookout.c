#include "record/launch/code_lookout.h"

#include "base/units.h"
#include "os/cpu_time.h"
#include "os/procfs.h"
#include "record/launch/descendants.h"

#define SHORTEST_REST_NS (40 * MILLISECOND_NS)

enum {
    VISITS_PER_CHANGE = 2
};

struct known_process {
    uint64_t image, library_kb;
    unsigned visits_left;
    bool is_listed;
};

static bool is_due(struct code_lookout *lookout, pid_t pid)
{
    struct known_process *process = ordered_map_find(&lookout->known, 0, (uint64_t)pid);
    if (!process) {
        process = ordered_map_add(&lookout->known, 0, (uint64_t)pid, sizeof *process);
        *process = (struct known_process){.visits_left = VISITS_PER_CHANGE};
    }
    uint64_t image = procfs_image_signature(pid);
    uint64_t library_kb = procfs_status_number(pid, procfs_live_thread(pid), "VmLib", 10);
    unsigned visits = image != process->image || library_kb != process->library_kb ? VISITS_PER_CHANGE
                                                                                   : process->visits_left;
    *process = (struct known_process){image, library_kb, visits ? visits - 1 : 0, true};
    return visits;
}

void code_lookout_look(struct code_lookout *lookout, const struct launch *launch,
                       void (*visit)(void *context, pid_t pid), void *context)
{
    int64_t now_ns = monotonic_ns();
    if (now_ns < lookout->next_look_ns)
        return;
    int64_t before_ns = cpu_time_of_caller();
    pid_array pids = {0};
    descendants_list(launch, 0, &pids);
    array_each (pid, &pids)
        if (is_due(lookout, *pid))
            visit(context, *pid);
    array_free(&pids);
    ordered_map_each (struct known_process, process, &lookout->known) {
        if (process->is_listed)
            process->is_listed = false;
        else
            ordered_map_remove(&lookout->known, process);
    }
    lookout->first_look_ns = lookout->first_look_ns ? lookout->first_look_ns : now_ns;
    lookout->next_look_ns = now_ns + MAX(SHORTEST_REST_NS, look_rest_ns(now_ns - lookout->first_look_ns,
                                                                        cpu_time_of_caller() - before_ns));
}

void code_lookout_free(struct code_lookout *lookout)
{
    ordered_map_free(&lookout->known);
}
