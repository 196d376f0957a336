/* Notices when the launched program is stopped, and stops the recorder with it, so that a shell sees that. */
#ifndef JUDDER_RECORD_LAUNCH_JOB_CONTROL_H
#define JUDDER_RECORD_LAUNCH_JOB_CONTROL_H

#include "record/launch/signals.h"

/* A stop that is over. Its times are monotonic. */
struct job_stop {
    int64_t start_ns, end_ns;
    pid_t pid,
        group; /* the group is 0 unless the recorder was stopped too, and could not look at the others */
};

/* Zeroed, it is ready. */
struct job_control {
    int request;     /* the signal that asked the recorder to stop, or 0 */
    int stop_signal; /* that stopped the program, or 0 while it runs */
    bool has_followed, was_away;
    int64_t looked_ns, stopped_ns;
    pid_t group;
    ARRAY(struct job_stop) stops; /* the caller empties it, and frees it */
};

/* `program` is a child, or 0 once it has been reaped. */
void job_control_look(struct job_control *job, const struct signals *signals, pid_t program);

/* Whether the recorder should stop now. */
bool job_control_is_due(const struct job_control *job, const struct signals *signals, pid_t program);

/* Returns once the job goes on. */
void job_control_follow(struct job_control *job, struct signals *signals, pid_t program);

#endif
