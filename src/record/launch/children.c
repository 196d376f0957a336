#include "record/children.h"

#include <dirent.h>
#include <errno.h>
#include <sys/wait.h>

/* With P_ALL: whether there is any. It reaps none. */
static bool is_child(idtype_t which, pid_t pid)
{
    return !waitid(which, (id_t)pid, &(siginfo_t){0}, WEXITED | WNOHANG | WNOWAIT);
}

void children_list(pid_array *children)
{
    /* Not every kernel has /proc/PID/task/TID/children. */
    DIR *processes = is_child(P_ALL, 0) ? opendir("/proc") : NULL;
    if (!processes)
        return;
    for (const struct dirent *entry; (entry = readdir(processes));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (pid > 0 && is_child(P_PID, pid))
            array_push(children, pid);
    }
    closedir(processes);
}

static bool holds(const pid_array *pids, pid_t wanted)
{
    array_each (pid, pids)
        if (*pid == wanted)
            return true;
    return false;
}

pid_t children_reap(const pid_array *strangers, int *status)
{
    if (!strangers->count)
        return waitpid(-1, status, WNOHANG);
    pid_array children = {0};
    children_list(&children);
    pid_t reaped = -1;
    array_each (child, &children)
        if (reaped <= 0 && !holds(strangers, *child))
            reaped = waitpid(*child, status, WNOHANG) > 0 ? *child : 0;
    array_free(&children);
    if (reaped < 0)
        errno = ECHILD;
    return reaped;
}
