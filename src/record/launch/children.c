#include "record/launch/children.h"

#include "os/procfs.h"

#include <errno.h>
#include <sys/wait.h>
#include <unistd.h>

/* With P_ALL: whether there is any. It reaps none. */
static bool is_child(idtype_t which, pid_t pid)
{
    return !waitid(which, (id_t)pid, &(siginfo_t){0}, WEXITED | WNOHANG | WNOWAIT);
}

void children_list(pid_array *children)
{
    if (!is_child(P_ALL, 0))
        return;
    /* Not every kernel has /proc/PID/task/TID/children. */
    pid_array processes = {0};
    procfs_list_processes(&processes);
    array_each (pid, &processes)
        if (is_child(P_PID, *pid))
            array_push(children, *pid);
    array_free(&processes);
}

pid_t children_reap(const pid_array *strangers, int *status, struct rusage *usage)
{
    if (!strangers->count)
        return wait4(-1, status, WNOHANG, usage);
    pid_array children = {0};
    children_list(&children);
    pid_t reaped = -1;
    array_each (child, &children)
        if (reaped <= 0 && !pids_include(strangers, *child))
            reaped = wait4(*child, status, WNOHANG, usage) > 0 ? *child : 0;
    array_free(&children);
    if (reaped < 0)
        errno = ECHILD;
    return reaped;
}

bool children_handle(const pid_array *strangers, int signal)
{
    pid_array children = {0};
    children_list(&children);
    bool handle = false;
    array_each (child, &children)
        handle |= !pids_include(strangers, *child) && getpgid(*child) == getpgrp() &&
                  procfs_status_number(*child, *child, "SigCgt", 16) >> (signal - 1) & 1;
    array_free(&children);
    return handle;
}
