/* Shared memory in which all launched processes report the calls that their jumps catch.
 *
 * A writer takes the next number and claims that cell, or counts a drop if the cell is in use. The watcher
 * takes whichever cells are full and sorts them by time. So nobody waits for anybody, and a writer that dies
 * or is interrupted half-way costs one cell. */
#ifndef JUDDER_WIRE_CALL_RING_H
#define JUDDER_WIRE_CALL_RING_H

#include <stdatomic.h>
#include <stdint.h>

enum {
    CALL_RING_CELLS = 1 << 14,
    CALL_ID_BITS = 22, /* Linux has no larger process ids */
};

enum call_cell_state {
    CELL_EMPTY,
    CELL_CLAIMED,
    CELL_ENTRY,
    CELL_EXIT,
};

/* Ids are as the process sees them. */
struct call_cell {
    _Atomic uint32_t state_and_pid; /* the state is above the id's bits */
    uint32_t namespace_and_tid;
    int64_t time_ns;               /* on CLOCK_MONOTONIC */
    uint64_t slot, return_address; /* where the return address lies, and what it is */
};

struct call_ring {
    _Alignas(64) _Atomic uint64_t begun;
    _Atomic uint64_t unused; /* numbers whose cell was in use */
    _Atomic uint64_t dropped;
    _Alignas(64) _Atomic uint32_t is_closed;
    _Alignas(64) struct call_cell cells[CALL_RING_CELLS];
};

#endif
