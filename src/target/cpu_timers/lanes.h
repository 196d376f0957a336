/* This process's part of the ring. All of it is safe in a signal handler. */
#ifndef JUDDER_TARGET_CPU_TIMERS_LANES_H
#define JUDDER_TARGET_CPU_TIMERS_LANES_H

#include "wire/timer_ring.h"

#include <stdbool.h>
#include <stddef.h>

/* Either of these comes first. What they are given stays mapped for good. */
void lanes_use_ring(struct timer_ring *ring);
bool lanes_map_first(struct timer_header *header, int fd);

/* A forked child leaves its parent's lane, so that many workers do not crowd into one. Most call exec first,
 * so that waits for its first sample. lanes_move_on() must come before it has a second thread. */
void lanes_note_fork(void);
void lanes_move_on(void);

struct claim {
    struct timer_sample *sample; /* NULL: there is no room. Otherwise its `blocks` are set. */
    struct timer_shelf_state *shelf;
    unsigned first_block;
};

/* When the lanes are full it maps another, up to `lane_limit`. */
struct claim lanes_claim(size_t stack_bytes, unsigned lane_limit);

/* Gives back the blocks that the sample's `stack_bytes` do not need. */
void lanes_publish(struct claim claim);

#endif
