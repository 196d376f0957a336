/* What passes between the sampler's stages. The reader notes what it sees and copies stacks, the pool unwinds
 * those, and attribution turns both into entries. */
#ifndef JUDDER_RECORD_SOURCES_SAMPLER_OBSERVATIONS_H
#define JUDDER_RECORD_SOURCES_SAMPLER_OBSERVATIONS_H

#include "base/bytes.h"
#include "base/units.h"
#include "record/stacks/stack_table.h"

/* Faults are sampled so sparsely that one this near means a burst. */
#define FAULT_REACH_NS MILLISECOND_NS

enum stack_kind {
    STACK_RUNNING,   /* with all registers */
    STACK_BLOCKED,   /* with `sp` and `ip`, and the system call and its first argument in `ax` and `di` */
    STACK_IN_KERNEL, /* `sp` is only where the copy starts */
    STACK_NONE,      /* of a running thread, of which only a script's frames can be had */
};

struct copied_stack {
    enum stack_kind kind;
    pid_t tid;
    int64_t time_ns;
    const struct address_space *space; /* a snapshot, until the stack is unwound */
    struct user_registers registers;
    size_t first_byte, byte_count;
    struct windows_stack windows; /* without a pointer: its bytes follow the others */
    bool stops_at_untouched_page;
    struct script_readings *scripts; /* until the stack is unwound; may be NULL */

    /* The pool sets these. */
    struct unwind_result result;
    size_t first_location;
    uint64_t callers_hash;
};

enum observation_kind {
    OBSERVED_SAMPLE,       /* `state` tells the processor's mode */
    OBSERVED_TIMER_SAMPLE, /* `count` faults came since the last, and most ticks in the mode of `state` */
    OBSERVED_FAULT,
    OBSERVED_DUE,       /* a sample did not come, so the thread was in the kernel */
    OBSERVED_IN_KERNEL, /* a look at the stack of a thread that may be there */
    OBSERVED_FORK,      /* it has made a process, which explains the samples that were due */
    OBSERVED_BLOCKING,  /* what has been read of its stack since then tells nothing of the kernel */
    OBSERVED_DUES_END,  /* no sample will come in time to explain those that were due */
    OBSERVED_WAITING,   /* a look at the stack of a thread that is off the processor */
    OBSERVED_WAIT,
    OBSERVED_STACKLESS, /* CPU time of which no sample was taken */
    OBSERVED_FIBER,     /* from now on it runs the one in `other_thread`, or none */
    OBSERVED_END,
};

enum look_kind {
    LOOK_NONE,
    LOOK_SNAPSHOT,
    LOOK_GLIMPSE, /* of one of many short waits */
};

struct observation {
    enum observation_kind kind;
    uint32_t thread;
    int64_t time_ns, weight;
    uint64_t count;
    uint32_t stack;   /* a number from observations_add_stack(), or 0 */
    uint32_t callers; /* likewise: the stack of the fiber, if the thread has left that for its own */
    enum entry_state state;
    bool has_timed_out;
    uint32_t other_thread;
    uint32_t object;              /* of a wait: a number from objects.h, or 0 */
    enum look_kind look;          /* the thread's last OBSERVED_WAITING of that kind is of this wait */
    const char *label;            /* for the leaf of OBSERVED_WAITING and OBSERVED_FORK */
    struct module_location start; /* of the thread, for OBSERVED_STACKLESS and OBSERVED_DUE */
};

/* Zeroed, it is empty. */
struct observations {
    ARRAY(struct observation) all; /* in order for each thread */
    ARRAY(struct copied_stack) stacks;
    byte_array bytes;
    ARRAY(struct module_location) locations;
};

/* Room for the next stack's bytes. */
uint8_t *observations_room(struct observations *observations, size_t bytes);

/* Takes the first bytes of that room, as many as the stack counts, and a snapshot of the space. Counts
 * from 1. */
uint32_t observations_add_stack(struct observations *observations, struct address_space *space,
                                struct copied_stack stack);

/* Gives the native locations, up to MAX_STACK_DEPTH. */
struct unwind_result copied_stack_unwind(const struct copied_stack *stack, struct unwinder *unwinder,
                                         struct stack_copy copy, struct module_location *locations);

void observations_unwind(struct observations *observations, struct unwinder *unwinder);
struct unwound_stack observations_unwound(const struct observations *observations, uint32_t number);
void observations_free(struct observations *observations);

#endif
