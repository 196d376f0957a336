/* How the sampler follows a runtime that moves fibers of its own between threads, as Go does with goroutines.
 * All steps run under the reader's lock. The follower announces a track for each fiber, and adds observations
 * to the table: the waits of fibers that have no thread, and which fiber each thread runs. */
#ifndef JUDDER_RECORD_SOURCES_SAMPLER_FIBER_FOLLOWER_H
#define JUDDER_RECORD_SOURCES_SAMPLER_FIBER_FOLLOWER_H

#include <stdint.h>
#include <sys/types.h>

struct thread_table;

struct fiber_follower {
    void *(*open)(struct thread_table *table);

    /* Comes after each round, whose observations start at that place. */
    void (*poll)(void *self, size_t first_observation);

    /* The fiber at that address makes frames, so it needs a track and close attention. */
    void (*adopt)(void *self, pid_t pid, uint64_t address);

    /* Hands over the waits that go on. */
    void (*settle)(void *self);

    /* Ends all waits and tracks. */
    void (*close)(void *self);
};

#endif
