/* Takes the signals that are sent to the recorder, and passes them on to the program. */
#ifndef JUDDER_RECORD_LAUNCH_SIGNALS_H
#define JUDDER_RECORD_LAUNCH_SIGNALS_H

#include "record/launch/witness.h"

#include <signal.h>

struct taken_signal {
    struct signalfd_siginfo is;
    bool was_for_group; /* the recorder's whole process group got it */
};

struct signals {
    int fd; /* readable when signals_take() has some */
    struct witness witness;
    ARRAY(struct taken_signal) taken;
    bool ignores_hangup;

    /* What signals_restore() puts back. */
    sigset_t callers_mask;
    struct sigaction callers_child_action;
};

/* Unless it `takes_all`, it leaves the caller all but those that ask to end, and SIGUSR1 if it `takes_saves`.
 * Returns 0, or -1 with errno set. Close it after either outcome. */
int signals_open(struct signals *signals, bool takes_all, bool takes_saves);

/* Replaces `taken` with those that have come. */
void signals_take(struct signals *signals);

/* Sends it to the program, unless it has got there by itself or is the recorder's own affair. */
void signals_pass_on(const struct signals *signals, const struct taken_signal *signal, pid_t program);

/* Stops this process by that signal, until it or the program, unless that is 0, is continued. */
void signals_stop_self(struct signals *signals, int number, pid_t program);

/* It may be called between fork and exec. */
void signals_restore(const struct signals *signals);
void signals_close(struct signals *signals);

#endif
