#include "watch/tasks.h"

#include <dirent.h>
#include <stdio.h>
#include <sys/uio.h>

static void read_id(const char *line, const char *label, pid_t *out)
{
    if (!strncmp(line, label, strlen(label)))
        *out = (pid_t)strtol(line + strlen(label), NULL, 10);
}

struct task_status task_status(pid_t tid)
{
    struct task_status status = {0};
    char line[256];
    snprintf(line, sizeof line, "/proc/%d/status", tid);
    FILE *file = fopen(line, "re");
    if (!file)
        return status;
    while (fgets(line, sizeof line, file)) {
        read_id(line, "Tgid:", &status.pid);
        read_id(line, "PPid:", &status.parent);
        read_id(line, "TracerPid:", &status.tracer);
        status.is_zombie |= !strncmp(line, "State:\tZ", 8) || !strncmp(line, "State:\tX", 8);
    }
    fclose(file);
    return status;
}

void tasks_list(pid_t pid, task_list *tasks)
{
    tasks->count = 0;
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task", pid);
    DIR *folder = opendir(path);
    if (!folder)
        return;
    for (struct dirent *entry; (entry = readdir(folder));)
        if (entry->d_name[0] != '.')
            array_push(tasks, (pid_t)strtol(entry->d_name, NULL, 10));
    closedir(folder);
}

bool tasks_include(const task_list *tasks, pid_t tid)
{
    array_each (task, tasks)
        if (*task == tid)
            return true;
    return false;
}

pid_t tasks_find_live(pid_t pid)
{
    task_list tasks = {0};
    tasks_list(pid, &tasks);
    array_each (task, &tasks) {
        if (!task_status(*task).is_zombie) {
            pid = *task;
            break;
        }
    }
    array_free(&tasks);
    return pid;
}

bool task_read(pid_t tid, uint64_t address, void *out, size_t bytes)
{
    struct iovec ours = {out, bytes}, theirs = {(void *)(uintptr_t)address, bytes};
    return process_vm_readv(tid, &ours, 1, &theirs, 1, 0) == (ssize_t)bytes;
}
