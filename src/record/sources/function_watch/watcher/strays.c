#include "record/sources/function_watch/watcher/strays.h"

#include "base/units.h"
#include "record/sources/function_watch/watcher/attach.h"
#include "record/sources/function_watch/watcher/processes.h"

#define LEAST_REST_NS (100 * MILLISECOND_NS)

enum {
    REST_PER_WORK = 100
};

static void add_children(pid_t pid)
{
    pid_array children = {0};
    procfs_add_all_children(pid, &children);
    array_each (child, &children)
        if (!is_recorder_or_watcher(*child))
            processes_note_fork(0, *child);
    array_free(&children);
}

static void check_code(struct process *process)
{
    uint64_t image = procfs_image_signature(process->pid);
    if (!image || image == IMAGE_IN_EXEC)
        return;
    if (process->image && image != process->image)
        process_note_exec(process);
    uint64_t library_kb = procfs_status_number(process->pid, process->pid, "VmLib", 10) + 1;
    process->needs_search |= library_kb != process->library_kb && !process->has_jumps;
    process->image = image;
    process->library_kb = library_kb;
}

void strays_look(void)
{
    static int64_t next_ns;
    int64_t start_ns = monotonic_ns();
    if (start_ns < next_ns)
        return;
    struct process *process;
    for (size_t i = 0; (process = processes_at(i)); i++) {
        if (process->is_traced)
            continue;
        add_children(process->pid);
        check_code(process);
    }
    next_ns = start_ns + MAX(LEAST_REST_NS, REST_PER_WORK * (monotonic_ns() - start_ns));
}
