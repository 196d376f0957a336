#include "record/sources/waits/descriptors.h"

#include "base/intern.h"
#include "os/sockets.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    SEVERAL = -1
};

/* The processes that use something in each way: 0, a pid or SEVERAL. */
struct holders {
    pid_t pids[USES];
};

struct holder_search {
    struct intern links;
    ARRAY(struct holders) holders; /* by link */
};

static bool starts_with(const char *text, const char *start)
{
    return !strncmp(text, start, strlen(start));
}

void descriptor_guess(struct descriptor *descriptor)
{
    static const struct {
        const char *start, *name;
        enum object_type type;
    } kinds[] = {
        {"pipe:", "", OBJECT_PIPE},
        {"socket:", "", OBJECT_SOCKET},
        {"anon_inode:[timerfd]", "timerfd", OBJECT_TIMER},
        {"anon_inode:[eventfd]", "eventfd", OBJECT_DESCRIPTORS},
        {"anon_inode:[signalfd]", "signalfd", OBJECT_DESCRIPTORS},
        {"anon_inode:sync_file", "sync_file", OBJECT_FENCE},
        {"/dev/shm/", NULL, OBJECT_FILE},
        {"/dev/", NULL, OBJECT_DEVICE},
        {"/", NULL, OBJECT_FILE},
        {"", NULL, OBJECT_DESCRIPTORS},
    };
    size_t at = 0;
    while (!starts_with(descriptor->link, kinds[at].start))
        at++;
    descriptor->type = descriptor->use == USE_LOCK ? OBJECT_LOCK : kinds[at].type;
    descriptor->name = string_copy(kinds[at].name ?: descriptor->link);
}

/* Asks only what is cached: the program itself may be the server of the file's file system. */
static void tell_file_type(struct descriptor *descriptor)
{
    char *path = string_format("/proc/%d/root%s", descriptor->tid, descriptor->link);
    char *open_file = string_format("/proc/%d/fd/%d", descriptor->tid, descriptor->fd), link[PATH_MAX];
    bool is_still_open = procfs_descriptor_link(descriptor->tid, descriptor->fd, link, sizeof link) &&
                         !strcmp(link, descriptor->link);
    struct statx file;
    if (!statx(AT_FDCWD, is_still_open ? open_file : path, AT_STATX_DONT_SYNC | AT_NO_AUTOMOUNT, STATX_TYPE,
               &file))
        descriptor->type = S_ISFIFO(file.stx_mode)  ? OBJECT_PIPE
                           : S_ISCHR(file.stx_mode) ? OBJECT_DEVICE
                                                    : OBJECT_FILE;
    free(open_file);
    free(path);
}

/* Returns the number of the link that the other end has, or 0. */
static uint32_t find_other_end(struct descriptor *descriptor, struct socket_tables *tables,
                               struct intern *links)
{
    descriptor_guess(descriptor);
    if (descriptor->use == USE_LOCK)
        return intern_string(links, descriptor->link);
    if (*descriptor->link == '/')
        tell_file_type(descriptor);
    if (descriptor->type != OBJECT_SOCKET)
        return descriptor->type == OBJECT_PIPE ? intern_string(links, descriptor->link) : 0;
    struct socket_end end = socket_find_end(tables, descriptor->tid, descriptor->fd,
                                            strtoull(descriptor->link + strlen("socket:["), NULL, 10));
    free(descriptor->name);
    descriptor->name = string_copy(end.name);
    char link[32];
    snprintf(link, sizeof link, "socket:[%" PRIu64 "]", end.peer_inode);
    return end.peer_inode ? intern_string(links, link) : 0;
}

static void note_holder(pid_t *holder, pid_t pid)
{
    *holder = *holder && *holder != pid ? SEVERAL : pid;
}

/* Reading /proc/locks would hold up every process that takes one. */
static bool holds_lock(pid_t pid, const char *fd)
{
    char file[32], text[512];
    snprintf(file, sizeof file, "fdinfo/%.16s", fd);
    procfs_read(pid, pid, file, text, sizeof text);
    return strstr(text, "\nlock:");
}

/* The mode of a descriptor's link tells how it was opened. */
static void search_process(struct holder_search *search, pid_t pid)
{
    int fd = procfs_open(pid, pid, "fd", O_RDONLY | O_DIRECTORY);
    if (fd < 0)
        return;
    DIR *folder = fdopendir(fd);
    if (!folder) { /* the process has just ended */
        close(fd);
        return;
    }
    for (const struct dirent *entry; (entry = readdir(folder));) {
        char link[PATH_MAX];
        ssize_t length = readlinkat(fd, entry->d_name, link, sizeof link - 1);
        link[MAX(length, 0)] = 0;
        uint32_t number = intern_find(&search->links, link);
        struct stat file;
        if (!number || fstatat(fd, entry->d_name, &file, AT_SYMLINK_NOFOLLOW))
            continue;
        if (file.st_mode & S_IRUSR)
            note_holder(&search->holders.items[number].pids[USE_READ], pid);
        if (file.st_mode & S_IWUSR)
            note_holder(&search->holders.items[number].pids[USE_WRITE], pid);
        if (*link == '/' && holds_lock(pid, entry->d_name))
            note_holder(&search->holders.items[number].pids[USE_LOCK], pid);
    }
    closedir(folder);
}

void descriptors_examine(struct descriptor *descriptors, size_t count)
{
    struct socket_tables tables = {0};
    struct holder_search search = {0};
    uint32_t *ends = memory_zeroed(count, sizeof *ends);
    for (size_t i = 0; i < count; i++)
        ends[i] = find_other_end(&descriptors[i], &tables, &search.links);
    socket_tables_free(&tables);
    array_extend(&search.holders, intern_count(&search.links));
    pid_array pids = {0};
    if (search.holders.count > 1)
        procfs_list_processes(&pids);
    array_each (pid, &pids)
        search_process(&search, *pid);
    for (size_t i = 0; i < count; i++) {
        static const enum descriptor_use opposites[USES] = {USE_WRITE, USE_READ, USE_LOCK};
        pid_t holder = search.holders.items[ends[i]].pids[opposites[descriptors[i].use]];
        /* It may have got the lock by now. */
        holder =
            descriptors[i].use == USE_LOCK && holder == procfs_status(descriptors[i].tid).pid ? 0 : holder;
        descriptors[i].peer_pid = MAX(holder, 0);
        descriptors[i].peer = holder > 0 ? procfs_name(holder, holder) : (struct task_name){0};
    }
    array_free(&pids);
    array_free(&search.holders);
    intern_free(&search.links);
    free(ends);
}

pid_t descriptors_holder_of_socket(uint64_t inode)
{
    struct holder_search search = {0};
    char link[32];
    snprintf(link, sizeof link, "socket:[%" PRIu64 "]", inode);
    uint32_t number = intern_string(&search.links, link);
    array_extend(&search.holders, intern_count(&search.links));
    pid_array pids = {0};
    procfs_list_processes(&pids);
    array_each (pid, &pids)
        search_process(&search, *pid);
    pid_t holder = search.holders.items[number].pids[USE_WRITE];
    array_free(&pids);
    array_free(&search.holders);
    intern_free(&search.links);
    return MAX(holder, 0);
}
