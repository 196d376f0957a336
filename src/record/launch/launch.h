/* Starts the program, and watches over it and its descendants until the last one is gone. */
#ifndef JUDDER_RECORD_LAUNCH_LAUNCH_H
#define JUDDER_RECORD_LAUNCH_LAUNCH_H

#include "record/launch/children.h"
#include "record/launch/job_control.h"

struct launch {
    /* The caller sets these two before it opens this. A wrapper is a process that stands for the program: it
     * passes on every signal, and stops when the program does. */
    bool is_wrapper, takes_saves;

    const char *program;
    pid_t pid;
    int line; /* to the child, until it has called exec */
    struct signals signals;
    struct job_control job;
    /* A shell's `2> >(tee log)` is such a child, and it ends only after the recorder. */
    pid_array earlier_children;
    bool is_foreign; /* it ran already, and is only followed until it exits */
    bool has_exited, are_all_gone;
    int64_t exit_ns;
    int64_t reaped_cpu_ns; /* of the program and its orphans, with all that they reaped */
    int status;            /* as a shell reports it */
    int deadly_signal;     /* or 0 */
    bool wants_save;       /* SIGUSR1 */

    /* The latest signal that asked to end. The program decides, so it counts only once that has exited. */
    struct taken_signal request;
    int64_t request_ns;
    int64_t leave_ns; /* when to stop waiting for the descendants, or 0 */

    bool is_open;
    int was_subreaper;
};

/* Forks a child that waits for launch_release(). It inherits `inherited_fd` unless that is negative, and lets
 * `tracer` trace it unless that is 0. */
int launch_open(struct launch *launch, const char *const *command, char *const *environment, int inherited_fd,
                pid_t tracer);

/* Instead, for a running program. A request to stop then ends only the recording. */
int launch_follow_running(struct launch *launch, pid_t pid);

/* Instead, in a wrapper whose earlier image launched the program. */
int launch_take_over(struct launch *launch, pid_t pid);

/* Lets the child call exec, and reports how that went. */
int launch_release(struct launch *launch);

/* Reaps children, and takes signals and passes them on. Call it after each sleep. */
void launch_check(struct launch *launch);

/* Whether the program is stopped and the recorder has yet to follow. */
bool launch_should_stop(const struct launch *launch);

/* If it should, stops the recorder until the job goes on. */
void launch_follow_stop(struct launch *launch);

/* Sleeps for that long, unless a signal comes or the eventfd `wake_fd` counts one. That may be negative. */
void launch_sleep(const struct launch *launch, int64_t rest_ns, int wake_fd);

/* One turn of standing for a program that is no longer recorded. */
void launch_stand_by(struct launch *launch);

/* Whether to stop waiting: everyone is gone, or the program is and the user has asked to end. */
bool launch_is_over(const struct launch *launch);

/* The monotonic time at which the program was stopped, or else left running at `end_ns`; 0 if it ended by
 * itself. `wrapper` becomes the launched process if that exited, so that only its descendants were cut off.
 */
int64_t launch_cut_off_ns(const struct launch *launch, int64_t end_ns, pid_t *wrapper);

/* Leaves a released program running. */
void launch_close(struct launch *launch);

#endif
