/* Finds the folder of a process's cgroup, in either version of the interface. */
#ifndef JUDDER_OS_CGROUPS_H
#define JUDDER_OS_CGROUPS_H

#include "base/memory.h"

struct cgroup_mount {
    const char *controller; /* NULL: it is of version 2 */
    char *point;            /* NULL: there is none */
    char *root;             /* the path of the cgroup that is mounted there, which is empty for the topmost */
};

/* Where version 1 has that controller mounted, or else version 2. With NULL, only the latter. */
struct cgroup_mount cgroup_mount_find(const char *controller);
void cgroup_mount_free(struct cgroup_mount *mount);

/* A new string with the path of the process's cgroup below the mount's root, or NULL if it is elsewhere. */
char *cgroup_of_process(const struct cgroup_mount *mount, pid_t pid);

/* Like procfs_read(), for a file of the cgroup at such a path. */
ssize_t cgroup_read(const struct cgroup_mount *mount, const char *path, const char *file, char *into,
                    size_t capacity);

#endif
