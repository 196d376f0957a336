/* What the kernel tells about another process and its threads. */
#ifndef JUDDER_WATCH_TASKS_H
#define JUDDER_WATCH_TASKS_H

#include "base/memory.h"

#include <sys/types.h>

typedef ARRAY(pid_t) task_list;

struct task_status {
    pid_t pid, parent, tracer; /* all 0 if the thread has gone */
    bool is_zombie;
};

struct task_status task_status(pid_t tid);

/* Replaces the list with the threads of a process. */
void tasks_list(pid_t pid, task_list *tasks);
bool tasks_include(const task_list *tasks, pid_t tid);

/* A thread through which to inspect a process, whose first may have ended. */
pid_t tasks_find_live(pid_t pid);

bool task_read(pid_t tid, uint64_t address, void *out, size_t bytes);

#endif
