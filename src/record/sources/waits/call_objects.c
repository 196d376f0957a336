#include "record/sources/waits/call_objects.h"

#include "os/remote_memory.h"
#include "record/sources/waits/futexes.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/syscall.h>
#include <sys/wait.h>

enum {
    MAX_POLLED = 64,
};

enum call_shape {
    CALL_OTHER,
    CALL_READS, /* the descriptor in its first argument */
    CALL_WRITES,
    CALL_LOCKS_FILE,
    CALL_TAKES_PATH,    /* as its first argument */
    CALL_TAKES_PATH_AT, /* as its second */
    CALL_POLLS,
    CALL_SELECTS,
    CALL_EPOLLS,
    CALL_SLEEPS,
    CALL_FUTEX,
    CALL_SEMAPHORE,
    CALL_WAITS_FOR_PID,
    CALL_WAITS_FOR_ID,
};

static enum call_shape shape_of(long number)
{
    static const uint8_t shapes[] = {
        [SYS_read] = CALL_READS,
        [SYS_readv] = CALL_READS,
        [SYS_pread64] = CALL_READS,
        [SYS_preadv] = CALL_READS,
        [SYS_preadv2] = CALL_READS,
        [SYS_recvfrom] = CALL_READS,
        [SYS_recvmsg] = CALL_READS,
        [SYS_recvmmsg] = CALL_READS,
        [SYS_accept] = CALL_READS,
        [SYS_accept4] = CALL_READS,
        [SYS_ioctl] = CALL_READS,
        [SYS_getdents64] = CALL_READS,
        [SYS_readahead] = CALL_READS,
        [SYS_fadvise64] = CALL_READS,
        [SYS_write] = CALL_WRITES,
        [SYS_writev] = CALL_WRITES,
        [SYS_pwrite64] = CALL_WRITES,
        [SYS_pwritev] = CALL_WRITES,
        [SYS_pwritev2] = CALL_WRITES,
        [SYS_sendto] = CALL_WRITES,
        [SYS_sendmsg] = CALL_WRITES,
        [SYS_sendmmsg] = CALL_WRITES,
        [SYS_connect] = CALL_WRITES,
        [SYS_fsync] = CALL_WRITES,
        [SYS_fdatasync] = CALL_WRITES,
        [SYS_sync_file_range] = CALL_WRITES,
        [SYS_ftruncate] = CALL_WRITES,
        [SYS_fallocate] = CALL_WRITES,
        [SYS_flock] = CALL_LOCKS_FILE,
        [SYS_fcntl] = CALL_LOCKS_FILE,
        [SYS_execve] = CALL_TAKES_PATH,
        [SYS_truncate] = CALL_TAKES_PATH,
        [SYS_openat] = CALL_TAKES_PATH_AT,
        [SYS_newfstatat] = CALL_TAKES_PATH_AT,
        [SYS_statx] = CALL_TAKES_PATH_AT,
        [SYS_faccessat] = CALL_TAKES_PATH_AT,
        [SYS_unlinkat] = CALL_TAKES_PATH_AT,
        [SYS_mkdirat] = CALL_TAKES_PATH_AT,
        [SYS_renameat2] = CALL_TAKES_PATH_AT,
        [SYS_ppoll] = CALL_POLLS,
        [SYS_pselect6] = CALL_SELECTS,
        [SYS_epoll_pwait] = CALL_EPOLLS,
        [SYS_nanosleep] = CALL_SLEEPS,
        [SYS_clock_nanosleep] = CALL_SLEEPS,
        [SYS_futex] = CALL_FUTEX,
        [SYS_semop] = CALL_SEMAPHORE,
        [SYS_semtimedop] = CALL_SEMAPHORE,
        [SYS_wait4] = CALL_WAITS_FOR_PID,
        [SYS_waitid] = CALL_WAITS_FOR_ID,
#ifdef SYS_open /* newer architectures lack these */
        [SYS_open] = CALL_TAKES_PATH,
        [SYS_stat] = CALL_TAKES_PATH,
        [SYS_access] = CALL_TAKES_PATH,
        [SYS_unlink] = CALL_TAKES_PATH,
        [SYS_mkdir] = CALL_TAKES_PATH,
        [SYS_rename] = CALL_TAKES_PATH,
        [SYS_poll] = CALL_POLLS,
        [SYS_select] = CALL_SELECTS,
        [SYS_epoll_wait] = CALL_EPOLLS,
#endif
    };
    return (size_t)number < COUNT_OF(shapes) ? shapes[number] : CALL_OTHER;
}

/* The descriptors that a call waits for. Only the first few are kept. */
struct awaited {
    struct descriptor all[MAX_NAMED_DESCRIPTORS];
    size_t count;
};

static void await(struct awaited *awaited, int fd, bool is_written)
{
    if (awaited->count++ < MAX_NAMED_DESCRIPTORS)
        awaited->all[awaited->count - 1] =
            (struct descriptor){.fd = fd, .use = is_written ? USE_WRITE : USE_READ};
}

static uint32_t timer_object(struct thread_table *table)
{
    return objects_add(table->objects, (struct object_description){.type = OBJECT_TIMER});
}

static uint32_t object_of_descriptors(struct thread_table *table, const struct seen_thread *thread,
                                      struct awaited awaited)
{
    char links[MAX_NAMED_DESCRIPTORS][PATH_MAX];
    if (!awaited.count)
        return timer_object(table);
    if (awaited.count > MAX_NAMED_DESCRIPTORS)
        return objects_add(table->objects, (struct object_description){.type = OBJECT_DESCRIPTORS});
    for (size_t i = 0; i < awaited.count; i++) {
        struct descriptor *descriptor = &awaited.all[i];
        if (!procfs_descriptor_link(thread->tid, descriptor->fd, links[i], sizeof links[i]))
            return 0;
        descriptor->tid = thread->tid;
        descriptor->link = links[i];
    }
    return objects_add_descriptors(table->objects, awaited.all, awaited.count);
}

static bool list_polled(const struct seen_thread *thread, const uint64_t *arguments, struct awaited *awaited)
{
    struct pollfd polled[MAX_POLLED];
    size_t count = MIN((uint32_t)arguments[1], MAX_POLLED), bytes = count * sizeof *polled;
    if (bytes && remote_memory_read(thread->tid, arguments[0], polled, bytes) != bytes)
        return false;
    for (size_t i = 0; i < count; i++)
        if (polled[i].fd >= 0)
            await(awaited, polled[i].fd, polled[i].events & POLLOUT);
    return (uint32_t)arguments[1] <= MAX_POLLED || awaited->count > MAX_NAMED_DESCRIPTORS;
}

static bool list_selected(const struct seen_thread *thread, const uint64_t *arguments,
                          struct awaited *awaited)
{
    int count = (int)arguments[0];
    fd_set sets[3] = {0};
    size_t bytes = howmany((size_t)count, NFDBITS) * sizeof(fd_mask);
    for (size_t i = 0; i < COUNT_OF(sets); i++)
        if (count > FD_SETSIZE ||
            (bytes && arguments[1 + i] &&
             remote_memory_read(thread->tid, arguments[1 + i], &sets[i], bytes) != bytes))
            return false;
    for (int fd = 0; fd < count; fd++)
        if (FD_ISSET(fd, &sets[0]) || FD_ISSET(fd, &sets[1]) || FD_ISSET(fd, &sets[2]))
            await(awaited, fd, FD_ISSET(fd, &sets[1]));
    return true;
}

/* Listing a set keeps its users waiting, so only one that is sure to be small is listed. */
static bool list_epolled(const struct seen_thread *thread, int set, struct awaited *awaited)
{
    char file[32], text[4096];
    snprintf(file, sizeof file, "fdinfo/%d", set);
    if (!procfs_has_few_descriptors(thread->tid) ||
        procfs_read(thread->tid, thread->tid, file, text, sizeof text) <= 0)
        return false;
    for (char *at = text; (at = strstr(at, "\ntfd:"));) {
        int fd = (int)strtol(at + strlen("\ntfd:"), &at, 10);
        const char *events = strchrnul(at, ':');
        await(awaited, fd, *events && (strtoul(events + 1, NULL, 16) & (EPOLLIN | EPOLLOUT)) == EPOLLOUT);
    }
    return awaited->count; /* another thread may add to an empty one */
}

static uint32_t object_of_path(struct thread_table *table, const struct seen_thread *thread, uint64_t address)
{
    char path[PATH_MAX];
    path[remote_memory_read(thread->tid, address, path, sizeof path - 1)] = 0;
    if (*path == '/')
        return objects_add_descriptors(table->objects, &(struct descriptor){thread->tid, -1, .link = path},
                                       1);
    return *path ? objects_add(table->objects, (struct object_description){OBJECT_FILE, .name = path}) : 0;
}

static uint32_t object_of_file_lock(struct thread_table *table, const struct seen_thread *thread,
                                    const struct system_call *call, bool seeks_holder)
{
    char path[PATH_MAX];
    struct descriptor descriptor = {thread->tid, (int)call->arguments[0], USE_LOCK, .link = path};
    int command = (int)call->arguments[1];
    if ((call->number == SYS_fcntl && command != F_SETLKW && command != F_OFD_SETLKW) ||
        !procfs_descriptor_link(thread->tid, descriptor.fd, path, sizeof path))
        return 0;
    return seeks_holder ? objects_add_descriptors(table->objects, &descriptor, 1)
                        : objects_add(table->objects, (struct object_description){OBJECT_LOCK, .name = path});
}

/* `pid` is as the program knows it, or not above 0 for any child. */
static uint32_t object_of_child(struct thread_table *table, const struct seen_thread *thread, pid_t pid)
{
    const struct seen_process *process = thread->process;
    if (pid <= 0 || process->pid_namespace != table->own_pid_namespace) {
        pid_array children = {0};
        if (process_thread_count(process) == 1)
            procfs_add_children(process->pid, thread->tid, &children);
        pid = children.count == 1 ? children.items[0] : 0;
        array_free(&children);
    }
    struct task_name name = pid ? procfs_name(pid, pid) : (struct task_name){0};
    return objects_add(table->objects,
                       (struct object_description){OBJECT_PROCESS, name.text, name.text, .peer_pid = pid});
}

static uint32_t object_of_set(struct thread_table *table, const struct seen_thread *thread,
                              const struct system_call *call, bool is_thorough, bool *wants_second_look)
{
    struct awaited awaited = {0};
    enum call_shape shape = shape_of(call->number);
    bool is_listed = shape == CALL_POLLS ? list_polled(thread, call->arguments, &awaited)
                     : shape == CALL_SELECTS
                         ? list_selected(thread, call->arguments, &awaited)
                         : is_thorough && list_epolled(thread, (int)call->arguments[0], &awaited);
    /* An event loop waits all the time, and mostly not for long. */
    *wants_second_look = !is_thorough && (shape == CALL_EPOLLS || awaited.count > 1);
    return is_listed && !*wants_second_look ? object_of_descriptors(table, thread, awaited) : 0;
}

/* Whatever a thread waits for under Wine, the server wakes it through one pipe. */
static bool is_wines_wait(const struct seen_thread *thread, const struct system_call *call)
{
    const uint64_t wake_up_bytes = 16;
    char link[PATH_MAX];
    return thread->wine.frame_address && call->number == SYS_read && call->arguments[2] == wake_up_bytes &&
           procfs_descriptor_link(thread->tid, (int)call->arguments[0], link, sizeof link) &&
           !strncmp(link, "pipe:", strlen("pipe:"));
}

static uint32_t object_of(struct thread_table *table, const struct seen_thread *thread,
                          const struct system_call *call, bool is_thorough, struct wait_snapshot *snapshot)
{
    const uint64_t *arguments = call->arguments;
    enum call_shape shape = shape_of(call->number);
    struct awaited awaited = {0};
    switch (shape) {
    case CALL_READS:
    case CALL_WRITES:
        if (is_wines_wait(thread, call))
            return 0;
        await(&awaited, (int)arguments[0], shape == CALL_WRITES);
        return object_of_descriptors(table, thread, awaited);
    case CALL_LOCKS_FILE:
        snapshot->wants_second_look = !is_thorough;
        return object_of_file_lock(table, thread, call, is_thorough);
    case CALL_TAKES_PATH:
    case CALL_TAKES_PATH_AT:
        return object_of_path(table, thread, arguments[shape == CALL_TAKES_PATH_AT]);
    case CALL_POLLS:
    case CALL_SELECTS:
    case CALL_EPOLLS:
        return object_of_set(table, thread, call, is_thorough, &snapshot->wants_second_look);
    case CALL_SLEEPS:
        return timer_object(table);
    case CALL_FUTEX:
        return futex_examine(table, thread, call, snapshot);
    case CALL_SEMAPHORE:
        return objects_add(table->objects, (struct object_description){.type = OBJECT_SEMAPHORE});
    case CALL_WAITS_FOR_PID:
        return object_of_child(table, thread, (pid_t)arguments[0]);
    case CALL_WAITS_FOR_ID:
        return object_of_child(table, thread, arguments[0] == P_PID ? (pid_t)arguments[1] : 0);
    default:
        return 0;
    }
}

void call_find_object(struct thread_table *table, const struct seen_thread *thread,
                      const struct system_call *call, bool is_thorough, struct wait_snapshot *snapshot)
{
    snapshot->object = object_of(table, thread, call, is_thorough, snapshot);
}
