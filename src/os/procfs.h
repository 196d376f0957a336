/* What /proc and process_vm_readv() tell of a thread without disturbing it. */
#ifndef JUDDER_SAMPLING_PROCFS_H
#define JUDDER_SAMPLING_PROCFS_H

#include "sampling/findings.h"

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

/* Leaves a string in `into`, and returns its length or a negative errno. */
ssize_t procfs_read(pid_t pid, pid_t tid, const char *file, char *into, size_t capacity);

/* The last number on a line of the status file, or 0. */
uint64_t procfs_status_number(pid_t pid, pid_t tid, const char *key, int base);
bool procfs_is_alive(pid_t pid);

/* These add to their lists. */
void procfs_list_threads(pid_t pid, pid_array *tids);
void procfs_list_children(pid_t pid, pid_t tid, pid_array *pids);

struct task_name procfs_name(pid_t pid, pid_t tid);

/* The state's letter in /proc/PID/stat, or 0 if the thread is gone. */
char procfs_state(pid_t pid, pid_t tid);

/* Each gives 0 if it cannot be read. */
uint64_t procfs_pid_namespace(pid_t pid);
pid_t procfs_inner_tid(pid_t pid, pid_t tid);
uint64_t procfs_blocked_signals(pid_t pid, pid_t tid);

/* Changes with every exec, unless addresses are not randomized and the program and its arguments stay the
 * same. */
uint64_t procfs_image_signature(pid_t pid);
#define IMAGE_IN_EXEC 1 /* the old image has gone, and the new one is not ready */

bool procfs_scheduler_times(pid_t pid, pid_t tid, struct scheduler_times *out);

/* Returns 1 for a blocked thread, 0 for one that runs or is ready, or a negative errno. */
int procfs_system_call(pid_t pid, pid_t tid, struct system_call *out);

/* Returns how many bytes could be read, from the first on. */
size_t memory_read(pid_t tid, uint64_t address, void *into, size_t length);

/* Reads the `length` bytes below `end`, a multiple of 4096 up to 64 KB, as far down as they go. Returns how
 * many of the last it read. */
size_t memory_read_below(pid_t tid, uint64_t end, void *into, size_t length);

#endif
