/* Shared memory through which a program's own CPU timers deliver stacks, where perf events are denied.
 * Both sides come from one installation, so this layout is no promise. */
#ifndef JUDDER_WIRE_TIMER_RING_H
#define JUDDER_WIRE_TIMER_RING_H

#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>

#define TIMER_RING_VARIABLE "JUDDER_TIMER_RING"
#define TIMER_LIBRARY "libjudder-timers.so"

/* It is ignored by default, so one that is pending across exec, or comes after we have left, does no harm. */
#define TIMER_SIGNAL SIGURG

enum {
    TIMER_SLOTS = 128,
    TIMER_STACK_BYTES = 32768,
    TIMER_REGISTERS = 17,
};

enum timer_slot_state {
    TIMER_SLOT_FREE,
    TIMER_SLOT_WRITING,
    TIMER_SLOT_FULL,
};

struct timer_sample {
    int32_t pid, tid;
    int64_t time_ns;
    int64_t cpu_ns;    /* these three are the thread's sums so far */
    int64_t kernel_ns; /* a whole tick for each that came in kernel mode */
    uint64_t faults;
    uint64_t registers[TIMER_REGISTERS]; /* in the order of struct user_registers */
    uint64_t stack_bytes;
    uint64_t unloads; /* changes when another library may have taken an old one's place */
};

struct timer_ring {
    _Atomic int64_t period_ns; /* 0: nobody reads any more */
    _Atomic uint64_t missed;
    uint32_t guards_traps; /* a function is being watched with ptrace's breakpoints */
    _Atomic uint32_t states[TIMER_SLOTS];
    struct timer_slot {
        struct timer_sample sample;
        unsigned char stack[TIMER_STACK_BYTES];
    } slots[TIMER_SLOTS];
};

#endif
