/* Starts the program, and watches over it and its descendants until the last one is gone. */
#ifndef JUDDER_RECORD_LAUNCH_H
#define JUDDER_RECORD_LAUNCH_H

#include "record/children.h"

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

struct launch {
    const char *program;
    pid_t pid;
    int line;      /* to the child, until it has called exec */
    int signal_fd; /* readable when launch_check() has work */
    /* A shell's `2> >(tee log)` is such a child, and it ends only after the recorder. */
    pid_array earlier_children;
    bool is_foreign; /* it ran already, and is only followed until it exits */
    bool has_exited, was_killed, are_all_gone;
    int64_t exit_ns;
    int status;                   /* as a shell reports it */
    bool takes_saves, wants_save; /* SIGUSR1; the caller sets the first before it opens this */
    int stop_signal, stop_requests;
    int64_t stop_requested_ns;

    /* What launch_close() restores. */
    bool is_open;
    sigset_t callers_mask;
    struct sigaction callers_child_action;
    int was_subreaper;
};

/* Forks a child that waits for launch_release(). It inherits `inherited_fd` unless that is negative, and lets
 * `tracer` trace it unless that is 0. */
int launch_open(struct launch *launch, const char *const *command, char *const *environment, int inherited_fd,
                pid_t tracer);

/* Instead, for a running program. A request to stop then ends only the recording. */
int launch_follow_running(struct launch *launch, pid_t pid);

/* Lets the child call exec, and reports how that went. */
int launch_release(struct launch *launch);

/* Reaps children and takes signals, without blocking. */
void launch_check(struct launch *launch);

/* Whether to stop waiting: everyone is gone, or the user asked to stop and the program is slow to. */
bool launch_is_over(const struct launch *launch);

/* The monotonic time at which the program was stopped, or else left running at `end_ns`; 0 if it ended by
 * itself. `wrapper` becomes the launched process if that exited, so that only its descendants were cut off.
 */
int64_t launch_cut_off_ns(const struct launch *launch, int64_t end_ns, pid_t *wrapper);

/* Leaves a released program running. */
void launch_close(struct launch *launch);

#endif
