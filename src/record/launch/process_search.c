#include "record/launch/process_search.h"

#include "base/error.h"
#include "base/units.h"
#include "os/procfs.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

/* The kernel keeps 15 bytes of a name, so the first word of the command line is asked too. */
static bool has_name(pid_t pid, const char *name)
{
    char command[PATH_MAX];
    procfs_read(pid, pid, "cmdline", command, sizeof command);
    const char *slash = strrchr(command, '/');
    return !strcmp(procfs_name(pid, pid).text, name) || !strcmp(command, name) ||
           (slash && !strcmp(slash + 1, name));
}

static int search_by_name(const char *name, pid_t *out)
{
    pid_array all = {0}, named = {0}, eldest = {0};
    procfs_list_processes(&all);
    array_each (pid, &all)
        if (*pid != getpid() && has_name(*pid, name) && procfs_is_alive(*pid))
            array_push(&named, *pid);
    array_free(&all);
    array_each (pid, &named)
        if (!pids_include(&named, procfs_status(*pid).parent))
            array_push(&eldest, *pid);
    int rc = 0;
    if (eldest.count == 1)
        *out = eldest.items[0];
    else if (!eldest.count)
        rc = fail(-ESRCH, "no running process is called '%s'", name);
    else
        rc = fail(-EINVAL, "%zu processes are called '%s'; choose one by its pid", eldest.count, name);
    for (size_t i = 0; rc < 0 && i < eldest.count; i++) {
        char number[16];
        snprintf(number, sizeof number, "%d", eldest.items[i]);
        error_list(i, number);
    }
    array_free(&named);
    array_free(&eldest);
    return rc;
}

int process_search(const char *pid_or_name, pid_t *out)
{
    if (!*pid_or_name)
        return fail(-EINVAL, "name the process to attach to, or give its pid");
    if (pid_or_name[strspn(pid_or_name, "0123456789")])
        return search_by_name(pid_or_name, out);
    uint64_t id = 0;
    bool is_number = parse_whole_number(pid_or_name, 1, INT32_MAX, &id) >= 0;
    *out = is_number ? procfs_status((pid_t)id).pid : 0; /* a thread's id will do */
    if (!*out || !procfs_is_alive(*out))
        return fail(-ESRCH, "no running process has the pid %s", pid_or_name);
    return *out == getpid() ? fail(-EINVAL, "a recorder cannot attach to itself") : 0;
}
