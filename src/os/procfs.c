#include "os/procfs.h"

#include <dirent.h>
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <xxhash.h>

enum {
    STATUS_BYTES = 4096
};

struct proc_path {
    char text[64];
};

static struct proc_path path_of(pid_t pid, pid_t tid, const char *file)
{
    struct proc_path path;
    if (pid == PROCFS_SELF)
        snprintf(path.text, sizeof path.text, "/proc/self/%s", file);
    else
        snprintf(path.text, sizeof path.text, "/proc/%d/task/%d/%s", pid, tid, file);
    return path;
}

int procfs_open(pid_t pid, pid_t tid, const char *file, int flags)
{
    int fd = open(path_of(pid, tid, file).text, flags | O_CLOEXEC);
    return fd < 0 ? -errno : fd;
}

ssize_t procfs_read_path(const char *path, char *into, size_t capacity)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t got = fd < 0 ? -1 : read(fd, into, capacity - 1);
    got = got < 0 ? -errno : got;
    into[MAX(got, 0)] = 0;
    if (fd >= 0)
        close(fd);
    return got;
}

ssize_t procfs_read(pid_t pid, pid_t tid, const char *file, char *into, size_t capacity)
{
    return procfs_read_path(path_of(pid, tid, file).text, into, capacity);
}

static void list_ids(const char *path, pid_array *ids)
{
    ids->count = 0;
    DIR *folder = opendir(path);
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        pid_t id = (pid_t)strtol(entry->d_name, NULL, 10);
        if (id > 0)
            array_push(ids, id);
    }
    if (folder)
        closedir(folder);
}

void procfs_list_processes(pid_array *pids)
{
    list_ids("/proc", pids);
}

void procfs_list_threads(pid_t pid, pid_array *tids)
{
    list_ids(path_of(pid, pid, "..").text, tids);
}

void procfs_add_children(pid_t pid, pid_t tid, pid_array *pids)
{
    FILE *list = fopen(path_of(pid, tid, "children").text, "re");
    char *word = NULL;
    for (size_t capacity = 0; list && getdelim(&word, &capacity, ' ', list) > 0;)
        array_push(pids, (pid_t)strtol(word, NULL, 10));
    free(word);
    if (list)
        fclose(list);
}

void procfs_add_all_children(pid_t pid, pid_array *pids)
{
    pid_array tids = {0};
    procfs_list_threads(pid, &tids);
    array_each (tid, &tids)
        procfs_add_children(pid, *tid, pids);
    array_free(&tids);
}

void procfs_list_family(pid_t pid, pid_t outsider, pid_array *pids)
{
    pid_array children = {0};
    pids->count = 0;
    array_push(pids, pid);
    for (size_t next = 0; next < pids->count; next++) {
        children.count = 0;
        procfs_add_all_children(pids->items[next], &children);
        array_each (child, &children)
            if (*child != outsider)
                array_push(pids, *child);
    }
    array_free(&children);
}

bool pids_include(const pid_array *pids, pid_t pid)
{
    array_each (listed, pids)
        if (*listed == pid)
            return true;
    return false;
}

int procfs_find_descriptors(pid_t pid, const char *target, size_t most, fd_array *fds)
{
    DIR *folder = opendir(path_of(pid, pid, "fd").text);
    if (!folder)
        return -EACCES;
    int rc = 0;
    for (const struct dirent *entry; !rc && fds->count < most && (entry = readdir(folder));) {
        char link[64] = "";
        if (readlinkat(dirfd(folder), entry->d_name, link, sizeof link - 1) < 0 && errno == EACCES)
            rc = -EACCES;
        else if (!strcmp(link, target))
            array_push(fds, (int)strtol(entry->d_name, NULL, 10));
    }
    closedir(folder);
    return rc;
}

bool procfs_has_few_descriptors(pid_t tid)
{
    char entries[2048];
    int fd = procfs_open(tid, tid, "fd", O_RDONLY | O_DIRECTORY);
    if (fd < 0)
        return false;
    ssize_t bytes = syscall(SYS_getdents64, fd, entries, sizeof entries);
    close(fd);
    return bytes > 0 && (size_t)bytes < sizeof entries - 64;
}

bool procfs_descriptor_link(pid_t tid, int fd, char *into, size_t capacity)
{
    char name[16];
    snprintf(name, sizeof name, "fd/%d", fd);
    ssize_t length = readlink(path_of(tid, tid, name).text, into, capacity - 1);
    into[MAX(length, 0)] = 0;
    return length > 0;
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

bool procfs_stat(pid_t pid, pid_t tid, struct task_stat *out)
{
    char line[1024];
    procfs_read(pid, tid, "stat", line, sizeof line);
    const char *at = strrchr(line, ')');
    *out = (struct task_stat){.state = at && at[1] ? at[2] : 0};
    for (size_t field = STAT_STATE; at && field < COUNT_OF(out->fields); field++)
        out->fields[field] = (at = strchr(at + 1, ' ')) ? strtoll(at, NULL, 10) : 0;
    return at;
}

bool procfs_is_alive(pid_t pid)
{
    char state = procfs_state(pid, pid);
    /* A first thread that has left the others behind is a zombie too. */
    return state && ((state != 'Z' && state != 'X') || procfs_status_number(pid, pid, "Threads", 10) > 1);
}

uint64_t procfs_namespace(pid_t pid, const char *kind)
{
    char name[16];
    struct stat file;
    snprintf(name, sizeof name, "ns/%s", kind);
    return stat(path_of(pid, pid, name).text, &file) ? 0 : file.st_ino;
}

static uint64_t number_in_status(const char *status, const char *key, int base)
{
    char heading[32];
    snprintf(heading, sizeof heading, "\n%s:", key);
    const char *line = strstr(status, heading);
    if (!line)
        return 0;
    const char *tab = memrchr(line, '\t', (size_t)(strchrnul(line + 1, '\n') - line));
    return tab ? strtoull(tab, NULL, base) : 0;
}

uint64_t procfs_status_number(pid_t pid, pid_t tid, const char *key, int base)
{
    char status[STATUS_BYTES];
    procfs_read(pid, tid, "status", status, sizeof status);
    return number_in_status(status, key, base);
}

struct task_status procfs_status(pid_t tid)
{
    char status[STATUS_BYTES];
    procfs_read(tid, tid, "status", status, sizeof status);
    return (struct task_status){.pid = (pid_t)number_in_status(status, "Tgid", 10),
                                .parent = (pid_t)number_in_status(status, "PPid", 10),
                                .tracer = (pid_t)number_in_status(status, "TracerPid", 10),
                                .is_zombie = strstr(status, "\nState:\tZ") || strstr(status, "\nState:\tX")};
}

pid_t procfs_live_thread(pid_t pid)
{
    pid_array tids = {0};
    procfs_list_threads(pid, &tids);
    array_each (tid, &tids) {
        if (!procfs_status(*tid).is_zombie) {
            pid = *tid;
            break;
        }
    }
    array_free(&tids);
    return pid;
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

uint64_t procfs_random_bytes_address(pid_t pid)
{
    Elf64_auxv_t vector[64] = {0};
    procfs_read(pid, procfs_live_thread(pid), "auxv", (char *)vector, sizeof vector);
    for (size_t i = 0; i < COUNT_OF(vector); i++)
        if (vector[i].a_type == AT_RANDOM)
            return vector[i].a_un.a_val;
    return 0;
}

size_t procfs_thread_count(pid_t pid)
{
    struct stat folder;
    return stat(path_of(pid, pid, "..").text, &folder) || folder.st_nlink < 2 ? 0 : folder.st_nlink - 2;
}

uint64_t procfs_mapped_pages(pid_t pid, pid_t tid)
{
    char line[32];
    procfs_read(pid, tid, "statm", line, sizeof line);
    return strtoull(line, NULL, 10);
}

bool procfs_scheduler_times(pid_t pid, pid_t tid, struct scheduler_times *out)
{
    int fd = procfs_open(pid, tid, "schedstat", O_RDONLY);
    if (fd < 0)
        return false;
    bool exists = procfs_reread_scheduler_times(fd, out);
    close(fd);
    return exists;
}

bool procfs_reread_scheduler_times(int fd, struct scheduler_times *out)
{
    char line[96] = "", *at = line;
    if (pread(fd, line, sizeof line - 1, 0) <= 0)
        return false;
    out->running_ns = strtoll(at, &at, 10);
    out->ready_ns = strtoll(at, &at, 10);
    out->slices = strtoull(at, &at, 10);
    return true;
}

int procfs_system_call(pid_t pid, pid_t tid, struct system_call *out)
{
    int fd = procfs_open(pid, tid, "syscall", O_RDONLY);
    if (fd < 0)
        return fd;
    int rc = procfs_reread_system_call(fd, out);
    close(fd);
    return rc;
}

int procfs_reread_system_call(int fd, struct system_call *out)
{
    char line[256] = "", *at = line;
    ssize_t length = pread(fd, line, sizeof line - 1, 0);
    if (length <= 0 || line[0] == 'r')
        return length < 0 ? -errno : 0;
    *out = (struct system_call){.number = strtol(at, &at, 10)};
    for (size_t i = 0; out->number >= 0 && i < COUNT_OF(out->arguments); i++)
        out->arguments[i] = strtoull(at, &at, 16);
    out->sp = strtoull(at, &at, 16);
    out->ip = strtoull(at, &at, 16);
    return out->sp ? 1 : -ESRCH;
}

long procfs_kernel_setting(const char *name, long otherwise)
{
    char *path = string_format("/proc/sys/kernel/%s", name), line[32];
    long value = procfs_read_path(path, line, sizeof line) > 0 ? strtol(line, NULL, 10) : otherwise;
    free(path);
    return value;
}
