#include "sampling/procfs.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>
#include <xxhash.h>

enum {
    LEAST_PAGE_BYTES = 4096,
    MOST_PAGES_BELOW = 16,
};

struct proc_path {
    char text[64];
};

static struct proc_path path_of(pid_t pid, pid_t tid, const char *file)
{
    struct proc_path path;
    snprintf(path.text, sizeof path.text, "/proc/%d/task/%d/%s", pid, tid, file);
    return path;
}

ssize_t procfs_read(pid_t pid, pid_t tid, const char *file, char *into, size_t capacity)
{
    int fd = open(path_of(pid, tid, file).text, O_RDONLY | O_CLOEXEC);
    ssize_t got = fd < 0 ? -1 : read(fd, into, capacity - 1);
    got = got < 0 ? -errno : got;
    into[MAX(got, 0)] = 0;
    if (fd >= 0)
        close(fd);
    return got;
}

void procfs_list_threads(pid_t pid, pid_array *tids)
{
    DIR *folder = opendir(path_of(pid, pid, "..").text);
    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        if (entry->d_name[0] != '.')
            array_push(tids, (pid_t)strtol(entry->d_name, NULL, 10));
    if (folder)
        closedir(folder);
}

void procfs_list_children(pid_t pid, pid_t tid, pid_array *pids)
{
    FILE *list = fopen(path_of(pid, tid, "children").text, "re");
    char *word = NULL;
    for (size_t capacity = 0; list && getdelim(&word, &capacity, ' ', list) > 0;)
        array_push(pids, (pid_t)strtol(word, NULL, 10));
    free(word);
    if (list)
        fclose(list);
}

struct task_name procfs_name(pid_t pid, pid_t tid)
{
    struct task_name name = {0};
    char line[sizeof name.text + 1];
    ssize_t length = procfs_read(pid, tid, "comm", line, sizeof line);
    if (length > 0)
        memcpy(name.text, line, (size_t)length - 1);
    return name;
}

char procfs_state(pid_t pid, pid_t tid)
{
    char line[64];
    procfs_read(pid, tid, "stat", line, sizeof line);
    const char *name_end = strrchr(line, ')');
    return name_end && name_end[1] ? name_end[2] : 0;
}

bool procfs_is_alive(pid_t pid)
{
    char state = procfs_state(pid, pid);
    /* A first thread that has left the others behind is a zombie too. */
    return state && ((state != 'Z' && state != 'X') || procfs_status_number(pid, pid, "Threads", 10) > 1);
}

uint64_t procfs_pid_namespace(pid_t pid)
{
    struct stat file;
    return stat(path_of(pid, pid, "ns/pid").text, &file) ? 0 : file.st_ino;
}

uint64_t procfs_status_number(pid_t pid, pid_t tid, const char *key, int base)
{
    char status[4096];
    procfs_read(pid, tid, "status", status, sizeof status);
    char heading[32];
    snprintf(heading, sizeof heading, "\n%s:", key);
    const char *line = strstr(status, heading);
    if (!line)
        return 0;
    const char *tab = memrchr(line, '\t', (size_t)(strchrnul(line + 1, '\n') - line));
    return tab ? strtoull(tab, NULL, base) : 0;
}

pid_t procfs_inner_tid(pid_t pid, pid_t tid)
{
    return (pid_t)procfs_status_number(pid, tid, "NSpid", 10);
}

uint64_t procfs_blocked_signals(pid_t pid, pid_t tid)
{
    return procfs_status_number(pid, tid, "SigBlk", 16);
}

uint64_t procfs_image_signature(pid_t pid)
{
    char vector[512];
    ssize_t length = procfs_read(pid, pid, "auxv", vector, sizeof vector);
    return length > 16 ? XXH3_64bits(vector, (size_t)length) : length > 0 ? IMAGE_IN_EXEC : 0;
}

bool procfs_scheduler_times(pid_t pid, pid_t tid, struct scheduler_times *out)
{
    char line[96], *at = line;
    if (procfs_read(pid, tid, "schedstat", line, sizeof line) <= 0)
        return false;
    out->running_ns = strtoll(at, &at, 10);
    out->ready_ns = strtoll(at, &at, 10);
    out->slices = strtoull(at, &at, 10);
    return true;
}

int procfs_system_call(pid_t pid, pid_t tid, struct system_call *out)
{
    char line[256], *at = line;
    ssize_t length = procfs_read(pid, tid, "syscall", line, sizeof line);
    if (length <= 0 || line[0] == 'r')
        return (int)MIN(length, 0);
    *out = (struct system_call){.number = strtol(at, &at, 10)};
    for (size_t i = 0; out->number >= 0 && i < COUNT_OF(out->arguments); i++)
        out->arguments[i] = strtoull(at, &at, 16);
    out->sp = strtoull(at, &at, 16);
    out->ip = strtoull(at, &at, 16);
    return out->sp ? 1 : -ESRCH;
}

/* The kernel copies page by page, and stops at the first that is not mapped. */
size_t memory_read(pid_t tid, uint64_t address, void *into, size_t length)
{
    ssize_t got = process_vm_readv(tid, &(struct iovec){into, length}, 1,
                                   &(struct iovec){(void *)(uintptr_t)address, length}, 1, 0);
    return (size_t)MAX(got, 0);
}

size_t memory_read_below(pid_t tid, uint64_t end, void *into, size_t length)
{
    struct iovec local[MOST_PAGES_BELOW], remote[MOST_PAGES_BELOW];
    size_t pages = length / LEAST_PAGE_BYTES;
    for (size_t page = 0; page < pages; page++) {
        size_t below = (page + 1) * LEAST_PAGE_BYTES;
        local[page] = (struct iovec){(char *)into + length - below, LEAST_PAGE_BYTES};
        remote[page] = (struct iovec){(void *)(uintptr_t)(end - below), LEAST_PAGE_BYTES};
    }
    ssize_t got = process_vm_readv(tid, local, pages, remote, pages, 0);
    return (size_t)MAX(got, 0) / LEAST_PAGE_BYTES * LEAST_PAGE_BYTES;
}
