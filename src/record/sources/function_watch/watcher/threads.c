#include "record/sources/function_watch/watcher/threads.h"

#include "base/error.h"
#include "base/units.h"
#include "os/procfs.h"

#include <errno.h>
#include <sys/ptrace.h>
#include <unistd.h>

static thread_array threads;

static int seize(pid_t pid, pid_t tid)
{
    long options = PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACEEXEC |
                   PTRACE_O_TRACESYSGOOD;
    if (ptrace(PTRACE_SEIZE, tid, 0, options)) {
        int cause = errno;
        struct task_status status = procfs_status(tid);
        if (!status.pid || status.is_zombie)
            return 0;
        if (!status.tracer)
            return fail(-cause, "%s; see kernel.yama.ptrace_scope, or the container's seccomp profile",
                        strerror(cause));
        if (status.tracer != getpid())
            return fail(-cause, "process %d is tracing it already", status.tracer);
    }
    threads_add(pid, tid);
    return 0;
}

int threads_seize(pid_t pid)
{
    pid_array tasks = {0};
    int rc = 0;
    /* A thread that was not traced yet may have started another. */
    for (size_t known = SIZE_MAX; !rc && known != threads.count;) {
        known = threads.count;
        procfs_list_threads(pid, &tasks);
        for (size_t i = 0; !rc && i < tasks.count; i++)
            if (!threads_find(tasks.items[i]))
                rc = seize(pid, tasks.items[i]);
    }
    array_free(&tasks);
    return rc;
}

const thread_array *threads_all(void)
{
    return &threads;
}

struct thread *threads_find(pid_t tid)
{
    array_each (thread, &threads)
        if ((*thread)->tid == tid)
            return *thread;
    return NULL;
}

struct thread *threads_add(pid_t pid, pid_t tid)
{
    struct thread *thread = memory_zeroed(1, sizeof *thread);
    *thread = (struct thread){.pid = pid, .tid = tid, .resumed_ns = monotonic_ns()};
    array_push(&threads, thread);
    return thread;
}

static void remove_at(size_t index)
{
    traps_forget(&threads.items[index]->traps);
    free(threads.items[index]);
    threads.items[index] = threads.items[--threads.count];
}

void threads_remove(struct thread *thread)
{
    for (size_t i = 0; i < threads.count; i++) {
        if (threads.items[i] == thread) {
            remove_at(i);
            return;
        }
    }
}

void threads_remove_process(pid_t pid)
{
    for (size_t i = threads.count; i--;)
        if (threads.items[i]->pid == pid)
            remove_at(i);
}

void threads_remove_ended(void)
{
    for (size_t i = threads.count; i--;) {
        struct task_status status = procfs_status(threads.items[i]->tid);
        if (status.is_zombie || status.tracer != getpid())
            remove_at(i);
    }
}
