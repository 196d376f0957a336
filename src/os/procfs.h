/* What /proc tells of processes and threads without disturbing them. */
#ifndef JUDDER_OS_PROCFS_H
#define JUDDER_OS_PROCFS_H

#include "base/memory.h"

/* As a pid: this process, even where /proc belongs to another pid namespace and getpid() names a stranger. */
#define PROCFS_SELF INT32_MIN

typedef ARRAY(int) fd_array;

struct task_name {
    char text[16];
};

struct task_status {
    pid_t pid, parent, tracer; /* all 0 if the thread has gone */
    bool is_zombie;
};

/* As proc(5) counts the fields of the stat file. Times are in ticks. */
enum stat_field {
    STAT_STATE = 3,
    STAT_MINOR_FAULTS = 10,
    STAT_USER_TIME = 14,
    STAT_CHILDREN_USER_TIME = 16,
    STAT_CHILDREN_KERNEL_TIME = 17,
    STAT_START_TIME = 22,
    STAT_PROCESSOR = 39,
};

struct task_stat {
    char state;
    int64_t fields[STAT_PROCESSOR + 1];
};

struct scheduler_times {
    int64_t running_ns; /* exact while it is off the processor, and otherwise as of the last tick */
    int64_t ready_ns;   /* as of when it last got a processor */
    uint64_t slices;
};

struct system_call {
    long number; /* negative outside any call, as in a page fault */
    uint64_t arguments[6];
    uint64_t sp, ip;
};

/* Returns a descriptor, or a negative errno. */
int procfs_open(pid_t pid, pid_t tid, const char *file, int flags);

/* Leaves a string in `into`, and returns its length or a negative errno. */
ssize_t procfs_read(pid_t pid, pid_t tid, const char *file, char *into, size_t capacity);

/* The same for any small file of the kernel's. */
ssize_t procfs_read_path(const char *path, char *into, size_t capacity);

/* The last number on a line of the status file, or 0. */
uint64_t procfs_status_number(pid_t pid, pid_t tid, const char *key, int base);
struct task_status procfs_status(pid_t tid);
bool procfs_is_alive(pid_t pid);

/* Returns false, and zeroes, if the thread has gone. */
bool procfs_stat(pid_t pid, pid_t tid, struct task_stat *out);

/* A thread through which to inspect a process, whose first may have ended. */
pid_t procfs_live_thread(pid_t pid);

/* These two replace their lists. */
void procfs_list_processes(pid_array *pids);
void procfs_list_threads(pid_t pid, pid_array *tids);

void procfs_add_children(pid_t pid, pid_t tid, pid_array *pids);

/* Adds the children of all its threads. */
void procfs_add_all_children(pid_t pid, pid_array *pids);

/* Replaces the list by the process and its descendants, parents first, without `outsider` and its own. */
void procfs_list_family(pid_t pid, pid_t outsider, pid_array *pids);
bool pids_include(const pid_array *pids, pid_t pid);

/* Adds descriptors of the process whose links read `target`, until the list has `most`. Returns 0 or -EACCES.
 */
int procfs_find_descriptors(pid_t pid, const char *target, size_t most, fd_array *fds);

/* Whether it has fewer than about 80 open, which is quick to tell however many there are. */
bool procfs_has_few_descriptors(pid_t tid);

/* What a thread's descriptor stands for: a path, or a text like "pipe:[123]". */
bool procfs_descriptor_link(pid_t tid, int fd, char *into, size_t capacity);

struct task_name procfs_name(pid_t pid, pid_t tid);

/* The state's letter in /proc/PID/stat, or 0 if the thread is gone. */
char procfs_state(pid_t pid, pid_t tid);

/* Each gives 0 if it cannot be read. */
uint64_t procfs_namespace(pid_t pid, const char *kind);
pid_t procfs_inner_tid(pid_t pid, pid_t tid);
uint64_t procfs_blocked_signals(pid_t pid, pid_t tid);

/* Changes with every exec, unless addresses are not randomized and the program and its arguments stay the
 * same. */
uint64_t procfs_image_signature(pid_t pid);
#define IMAGE_IN_EXEC 1 /* the old image has gone, and the new one is not ready */

/* What getauxval(AT_RANDOM) gives in the process, or 0. */
uint64_t procfs_random_bytes_address(pid_t pid);

/* These two give 0 if the process has gone. */
size_t procfs_thread_count(pid_t pid);
uint64_t procfs_mapped_pages(pid_t pid, pid_t tid);

bool procfs_scheduler_times(pid_t pid, pid_t tid, struct scheduler_times *out);

/* The same in a fifth of the time, from an open schedstat file. */
bool procfs_reread_scheduler_times(int fd, struct scheduler_times *out);

/* Returns 1 for a blocked thread, 0 for one that runs or is ready, or a negative errno. */
int procfs_system_call(pid_t pid, pid_t tid, struct system_call *out);
int procfs_reread_system_call(int fd, struct system_call *out);

/* A number under /proc/sys/kernel, or `otherwise`. */
long procfs_kernel_setting(const char *name, long otherwise);

#endif
