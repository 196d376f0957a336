/* The processes that we follow.
 *
 * A launched program asks for jumps, and is armed in another way only if it gets none. A process that cannot
 * ask is searched after news of a mapping or an exec. */
#ifndef JUDDER_RECORD_SOURCES_FUNCTION_WATCH_WATCHER_PROCESSES_H
#define JUDDER_RECORD_SOURCES_FUNCTION_WATCH_WATCHER_PROCESSES_H

#include "record/sources/function_watch/watcher/breakpoints.h"
#include "record/sources/function_watch/watcher/threads.h"

struct process {
    pid_t pid;
    bool is_traced;        /* otherwise any thread that we still trace is let go at its next stop */
    int64_t known_ns;      /* older news has been dealt with */
    int64_t armed_ns;      /* children from then on inherit its breakpoints or its tracer */
    int64_t exec_until_ns; /* it is traced only for an exec, which may fail; or 0 */
    bool needs_search, is_gone;
    bool is_mute; /* it has given up asking */
    bool has_jumps;
    bool is_unborn;             /* launched, but still a copy of the recorder */
    uint64_t image, library_kb; /* as last seen; 0 if never */
    u32_array lasting_modules;
    struct sighting sighting; /* without the entries that have jumps */
    const char *obstacle;     /* why these have none */
    struct breakpoints *breakpoints;
    size_t trapped_entries; /* how many of the sighting's entries stop a thread */
    bool traps_loader, traps_exit;
};

/* These fail with a message for the user. The second arms what it finds. */
int processes_follow_launched(pid_t pid, const char *path);
int process_search_running(struct process *process);

struct process *processes_find(pid_t pid);
struct process *processes_at(size_t index); /* NULL past the last */

/* Finds the process, or adds it with what it has inherited. */
struct process *processes_note_fork(pid_t parent, pid_t pid);
struct process *processes_note_asker(pid_t pid, bool is_new_image);
void processes_note_news_of_fork(pid_t parent, pid_t pid, int64_t time_ns);

void process_note_exec(struct process *process);

/* Ends a program's request for jumps. With an obstacle, it got none. */
void process_take_answer(struct process *process, const struct sighting *sighting, const char *obstacle);

/* Traces a process until its exec, so that a program that cannot ask loses none of its first calls. */
void process_await_exec(struct process *process);

/* Searches a process whose thread `tid` is stopped after exec or in the loader, and arms what it finds. */
void process_search_stopped(struct process *process, pid_t tid, bool is_in_loader);

/* For when news has been lost. */
void processes_search_untraced(void);

/* Mark before taking the samples and update after, so that no process goes before its last samples. */
void processes_mark_gone(void);
void processes_update(void);

/* Disarms every process, now and in future. Their threads are let go as they stop. */
void processes_leave(void);
bool processes_are_being_left(void);

#endif
