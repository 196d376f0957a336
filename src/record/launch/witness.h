/* A signal does not tell whether it was sent to the recorder alone or to its process group, where the program
 * got it too. So a small process stands in that group: what it also got needs no passing on. */
#ifndef JUDDER_RECORD_LAUNCH_WITNESS_H
#define JUDDER_RECORD_LAUNCH_WITNESS_H

#include "base/memory.h"

#include <sys/signalfd.h>

/* Zeroed, there is none, and it has seen nothing. */
struct witness {
    pid_t pid; /* a child; whoever reaps it sets this to 0 */
    int line;
    unsigned unanswered;
    ARRAY(struct sighting) sightings;
};

int witness_open(struct witness *witness);

/* Takes in what it has reported by now, or else within the time. */
void witness_listen(struct witness *witness, int timeout_ms);

/* Waits until it has reported all that it has got. */
void witness_catch_up(struct witness *witness);

bool witness_saw(const struct witness *witness, const struct signalfd_siginfo *signal);

/* Likewise, and the sighting is then used up. A real-time signal, which is queued, needs one of its own. */
bool witness_vouch(struct witness *witness, const struct signalfd_siginfo *signal);

/* Drops the sightings that are used up or stale. Call it when no signal of our own is waiting. */
void witness_forget(struct witness *witness);

/* From now on it continues this process whenever that thread is not stopped. 0 ends that. */
void witness_await(struct witness *witness, pid_t pid);

/* Whether it was continued after a SIGSTOP, since the last call. */
bool witness_was_stopped(const struct witness *witness);

void witness_close(struct witness *witness);

#endif
