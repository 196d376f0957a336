#include "record/sources/function_watch/watcher/attach.h"

#include "base/error.h"
#include "record/sources/function_watch/protocol.h"
#include "record/sources/function_watch/watcher/explain.h"
#include "record/sources/function_watch/watcher/outbox.h"
#include "record/sources/function_watch/watcher/processes.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

static pid_t recorder_pid(void)
{
    static struct ucred recorder;
    if (!recorder.pid)
        getsockopt(WATCHER_SOCKET_FD, SOL_SOCKET, SO_PEERCRED, &recorder, &(socklen_t){sizeof recorder});
    return recorder.pid;
}

bool is_recorder_or_watcher(pid_t pid)
{
    return pid == getpid() || pid == recorder_pid();
}

/* A wrong name should not cost any process so much as a stop. */
static int find_in_family(pid_t pid)
{
    pid_array family = {0};
    procfs_list_family(pid, recorder_pid(), &family);
    bool is_found = false;
    int rc = 0;
    /* The eldest comes last, so that its failure is the one to be told. */
    for (size_t i = family.count; i--;) {
        struct sighting sighting;
        if (is_recorder_or_watcher(family.items[i]))
            continue;
        rc = search_process(procfs_live_thread(family.items[i]), &(u32_array){0}, false, &sighting);
        is_found |= sighting.entries.count > 0;
    }
    array_free(&family);
    return is_found ? 0 : rc ? rc : explain_absence();
}

/* Adds the children that nothing else will tell of. With perf events those are the ones that are older than
 * the news, and a younger one must not be armed a second time. Without, they are older than the tracing. */
static int follow(struct process *process, pid_array *children)
{
    int rc = rings_are_open() ? breakpoints_ask_for_news(process->pid) : 0;
    if (rings_are_open())
        procfs_add_all_children(process->pid, children);
    rc = rc ? fail(-EPERM, "cannot watch %s in process %d: %s", search_state()->function, process->pid,
                   strerror(-rc))
            : process_search_running(process);
    if (!rings_are_open())
        procfs_add_all_children(process->pid, children);
    return rc;
}

int attach_to_family(pid_t pid)
{
    int rc = find_in_family(pid);
    if (rc)
        return rc;
    rings_open();
    pid_array family = {0};
    array_push(&family, pid);
    bool is_watched = false;
    char *failure = NULL;
    for (size_t next = 0; next < family.count; next++) {
        pid_t member = family.items[next];
        if (is_recorder_or_watcher(member) || processes_find(member))
            continue;
        struct process *process = processes_note_fork(0, member);
        int its_rc = follow(process, &family);
        is_watched |= !its_rc && process->sighting.entries.count;
        if (its_rc && !failure && procfs_is_alive(member)) {
            rc = its_rc;
            failure = string_copy(error_message());
        }
    }
    array_free(&family);
    if (failure)
        error_set("%s", failure);
    if (failure && is_watched)
        outbox_warning();
    free(failure);
    return is_watched ? 0 : rc;
}
