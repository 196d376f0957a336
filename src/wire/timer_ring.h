/* Shared memory through which a program's own CPU timers deliver stacks, where perf events are denied.
 * Both sides come from one installation, so this layout is no promise.
 *
 * A header is followed by lanes. A process maps only as many lanes as it needs, and any number of processes
 * may write to one. A sample takes a run of blocks in one shelf of a lane. */
#ifndef JUDDER_WIRE_TIMER_RING_H
#define JUDDER_WIRE_TIMER_RING_H

#include <assert.h>
#include <stdatomic.h>
#include <stdint.h>

#define TIMER_RING_VARIABLE "JUDDER_TIMER_RING"
#define TIMER_LIBRARY "libjudder-timers.so"
#define TIMER_RING_MAGIC UINT64_C(0x676e69722d72646a)

/* glibc keeps this signal for setuid() among threads, and lets no program block, await or handle it. Its
 * default action kills, but exec deletes the timers together with their pending signals. */
#define TIMER_SIGNAL 33

enum {
    TIMER_PAGE_BYTES = 4096,
    TIMER_LANES = 32, /* room for the largest sample from each of 256 processors, which may tick at once */
    TIMER_LANE_SHELVES = 2,
    TIMER_SHELVES = TIMER_LANES * TIMER_LANE_SHELVES,
    TIMER_SHELF_BLOCKS = 64,
    TIMER_BLOCK_BYTES = 2080, /* 16 hold the largest sample */
    TIMER_STACK_BYTES = 32768,
    TIMER_REGISTERS = 17,
};

/* Why a thread or a process is not sampled. */
enum timer_loss {
    TIMER_LOSS_FILTER,
    TIMER_LOSS_RESOURCES,
    TIMER_LOSS_SIGNALS,
    TIMER_LOSSES,
};

/* The copy of the stack follows. The ids are those of the thread's own pid namespace. */
struct timer_sample {
    int32_t pid, tid;
    int64_t time_ns;
    int64_t timed_ns;  /* the thread's CPU time when its timer started */
    int64_t cpu_ns;    /* these three are the thread's sums so far */
    int64_t kernel_ns; /* a whole tick for each that came in kernel mode */
    uint64_t faults;
    uint64_t registers[TIMER_REGISTERS]; /* in the order of struct user_registers */
    uint32_t blocks, stack_bytes;
    uint32_t windows_bytes; /* under Wine, so many of the last of those are of the Windows stack */
    uint64_t windows_address;
    uint64_t unloads;        /* as the header had it */
    uint64_t image;          /* getauxval(AT_RANDOM), which tells processes and their execs apart */
    uint32_t is_last;        /* it tells of the thread's end, and has no registers and no stack */
    uint64_t start_function; /* only then, and 0 for the first thread */
};

struct timer_header {
    uint64_t magic;
    _Atomic int64_t period_ns; /* 0: nobody reads any more */
    _Atomic uint64_t missed;
    _Atomic uint64_t unloads; /* changes when, in any process, a library may have taken an old one's place */
    _Atomic uint32_t losses;  /* a bit for each enum timer_loss */
    _Atomic uint32_t next_lane;

    /* A process cannot read the seccomp filters that it inherits, only count them. The recorder has tried the
     * first ones. Later ones were judged by whoever installed them. */
    uint32_t first_filters;
    _Atomic uint32_t judged_filters;               /* the most that a process has had */
    _Atomic uint32_t first_verdict, later_verdict; /* bits of enum timer_verdict */

    /* A bit for each block. A writer claims `used` ones, then sets `full` for the first. The reader clears
     * both. */
    struct timer_shelf_state {
        _Atomic uint64_t used, full;
    } shelves[TIMER_SHELVES];
};

enum timer_verdict {
    TIMER_FORBIDS_SAMPLING = 1,
    TIMER_FORBIDS_READING = 2, /* process_vm_readv(), which only a fiber's stack needs */
    TIMER_FORBIDS_LOOKING = 4, /* into /proc, which only the end of sampling needs */
};

struct timer_shelf {
    _Alignas(8) unsigned char blocks[TIMER_SHELF_BLOCKS][TIMER_BLOCK_BYTES];
};

struct timer_ring {
    struct timer_header header;
    _Alignas(TIMER_PAGE_BYTES) struct timer_shelf shelves[TIMER_SHELVES];
};

static_assert(TIMER_LANE_SHELVES * sizeof(struct timer_shelf) % TIMER_PAGE_BYTES == 0,
              "lanes are mapped singly");

/* `count` is from 1 to 64. */
static inline uint64_t timer_block_bits(unsigned first, unsigned count)
{
    return UINT64_MAX >> (64 - count) << first;
}

#endif
