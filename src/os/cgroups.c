#include "os/cgroups.h"

#include "os/procfs.h"

#include <stdio.h>

/* Destroys the list, whose items stand between commas. */
static bool includes(char *list, const char *wanted)
{
    for (const char *item; (item = strsep(&list, ","));)
        if (!strcmp(item, wanted))
            return true;
    return false;
}

static const char *without_lone_slash(const char *path)
{
    return strcmp(path, "/") ? path : "";
}

/* A line reads "ID PARENT DEVICE ROOT POINT OPTIONS ... - TYPE SOURCE OPTIONS". */
static void take_mount(struct cgroup_mount *mount, const char *controller, char *line)
{
    char *tail = strstr(line, " - cgroup"), *head[5], *kind[4];
    if (!tail)
        return;
    *tail++ = 0;
    for (size_t i = 0; i < COUNT_OF(head); i++)
        head[i] = strsep(&line, " ");
    for (size_t i = 0; i < COUNT_OF(kind); i++)
        kind[i] = strsep(&tail, " \n");
    if (!head[4] || !kind[3])
        return;
    bool is_version_2 = !strcmp(kind[1], "cgroup2");
    if (is_version_2 ? mount->point != NULL : !controller || !includes(kind[3], controller))
        return;
    cgroup_mount_free(mount);
    *mount = (struct cgroup_mount){is_version_2 ? NULL : controller, string_copy(head[4]),
                                   string_copy(without_lone_slash(head[3]))};
}

struct cgroup_mount cgroup_mount_find(const char *controller)
{
    struct cgroup_mount mount = {0};
    FILE *mounts = fopen("/proc/self/mountinfo", "re");
    char *line = NULL;
    for (size_t capacity = 0; mounts && !mount.controller && getline(&line, &capacity, mounts) > 0;)
        take_mount(&mount, controller, line);
    free(line);
    if (mounts)
        fclose(mounts);
    return mount;
}

void cgroup_mount_free(struct cgroup_mount *mount)
{
    free(mount->point);
    free(mount->root);
    *mount = (struct cgroup_mount){0};
}

char *cgroup_of_process(const struct cgroup_mount *mount, pid_t pid)
{
    char text[4096], *lines = text;
    if (!mount->point || procfs_read(pid, pid, "cgroup", text, sizeof text) <= 0)
        return NULL;
    size_t root_length = strlen(mount->root);
    /* A line reads "ID:CONTROLLERS:PATH". */
    for (char *path; (path = strsep(&lines, "\n"));) {
        strsep(&path, ":");
        char *controllers = strsep(&path, ":");
        if (!path || !includes(controllers, mount->controller ?: ""))
            continue;
        bool is_below = !strncmp(path, mount->root, root_length) && strchr("/", path[root_length]) &&
                        strncmp(path, "/..", strlen("/..")) != 0;
        return is_below ? string_copy(without_lone_slash(path + root_length)) : NULL;
    }
    return NULL;
}

ssize_t cgroup_read(const struct cgroup_mount *mount, const char *path, const char *file, char *into,
                    size_t capacity)
{
    char *whole = string_format("%s%s/%s", mount->point, path, file);
    ssize_t length = procfs_read_path(whole, into, capacity);
    free(whole);
    return length;
}
