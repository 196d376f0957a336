/* The threads that we trace. */
#ifndef JUDDER_RECORD_SOURCES_FUNCTION_WATCH_WATCHER_THREADS_H
#define JUDDER_RECORD_SOURCES_FUNCTION_WATCH_WATCHER_THREADS_H

#include "record/sources/function_watch/watcher/calls.h"
#include "record/sources/function_watch/watcher/restart.h"
#include "record/sources/function_watch/watcher/traps.h"

struct thread {
    pid_t pid, tid;
    struct traps traps;
    struct restart restart;
    int64_t resumed_ns;
    int64_t held_until_ns; /* it is kept stopped until the others are let go, or until then; or 0 */
    struct open_call call; /* the outermost, where calls stop the thread; its slot is 0 between calls */
};

typedef ARRAY(struct thread *) thread_array;

/* Traces every thread of a process, and all that they start, without stopping any. */
int threads_seize(pid_t pid);

const thread_array *threads_all(void);
struct thread *threads_find(pid_t tid);
struct thread *threads_add(pid_t pid, pid_t tid);
void threads_remove(struct thread *thread);
void threads_remove_process(pid_t pid);

/* Removes those that will never stop again, such as a first thread that has ended before the others. */
void threads_remove_ended(void);

#endif
