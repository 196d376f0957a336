/* The processes that we follow, and the choice of how each is watched.
 *
 * Perf breakpoints are best. Without them, or for a call that may end elsewhere than at a few known exits,
 * traps stop the thread at each call. A traced process also has a trap in the loader; an untraced one is
 * searched again after news of a mapping or an exec. */
#ifndef JUDDER_WATCH_PROCESSES_H
#define JUDDER_WATCH_PROCESSES_H

#include "watch/breakpoints.h"
#include "watch/threads.h"

struct process {
    pid_t pid;
    bool is_traced; /* otherwise any thread that we still trace is let go at its next stop */
    int64_t untraced_since_ns;
    bool has_started; /* the loader has mapped the libraries that the program needs */
    bool needs_search, is_gone;
    u32_array lasting_modules;
    struct sighting sighting;
    struct breakpoints *breakpoints;
    size_t trapped_entries; /* how many of the sighting's entries stop a thread */
    bool traps_loader, traps_exit;
};

/* These fail with a message for the user. */
int processes_follow_launched(pid_t pid);
int processes_follow_running(pid_t pid);

struct process *processes_find(pid_t pid);

/* Finds the process, or adds it with what it has inherited. */
struct process *processes_note_fork(pid_t parent, pid_t pid);

void process_note_exec(struct process *process);
void process_note_call(struct process *process);

/* Ends tracing. Perf breakpoints stay. */
void process_let_go(struct process *process);

/* Searches a process whose thread `tid` is stopped after exec or in the loader, and arms what it finds. */
void process_search_stopped(struct process *process, pid_t tid, bool is_in_loader);

/* Gives a thread the traps that its process and its open call need. */
void process_set_traps(const struct process *process, struct thread *thread);

/* For when news has been lost. */
void processes_search_untraced(void);

/* Mark before taking the samples and update after, so that no process goes before its last samples. */
void processes_mark_gone(void);
void processes_update(void);

/* Disarms every process, now and in future. Their threads are let go as they stop. */
void processes_leave(void);
bool processes_are_being_left(void);

#endif
