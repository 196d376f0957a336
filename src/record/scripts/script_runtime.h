/* What a runtime does to put its script's functions into the sampler's stacks. It works from outside the
 * program, whose memory it must distrust: any word may be torn, stale or made up. */
#ifndef JUDDER_RECORD_SCRIPTS_SCRIPT_RUNTIME_H
#define JUDDER_RECORD_SCRIPTS_SCRIPT_RUNTIME_H

#include "native/modules/script_places.h"
#include "record/scripts/module_contents.h"
#include "record/scripts/weaving.h"
#include "record/sources/sampler/observations.h"

/* One copy of a runtime in one process. It lasts until close(). */
struct script_host {
    pid_t pid;
    const struct module *module;
    uint64_t bias;
    const void *layout;
    struct script_places *places;
};

/* A native stack that has just been copied. A sample's is older than that, mostly by under 0.1 ms. */
struct script_moment {
    pid_t pid, tid;
    pid_t inner_tid; /* as the program knows it */
    uint32_t thread; /* a serial, which no other thread gets */
    enum stack_kind kind;
    int64_t time_ns;
    struct user_registers registers; /* as `kind` tells */
    struct stack_copy stack;

    /* It is a sample in user mode, so a stack of a moment later may stand in for it. */
    bool may_move;

    /* read() may set this, in a new string, to name the thread's track. */
    char *thread_name;

    /* For STACK_IN_KERNEL, read() may set these to the registers of a frame that it knows to be live. */
    struct user_registers live_frame;
};

/* What a runtime knows of a futex that a thread waits on. */
struct script_lock {
    const char *name; /* NULL: it is not the runtime's */
    pid_t holder;     /* an inner id, or 0 */
};

/* The steps are taken on two threads at once. A runtime leaves out those that it does not need. */
struct script_runtime {
    const char *name; /* one of SCRIPT_CATEGORIES */
    bool
        needs_no_registers; /* to read a running thread's frames, so it also gets stacks of kind STACK_NONE */

    /* Comes once for each module, off the reader's thread. Returns a new layout if the runtime is in there.
     * If it is, but cannot be read, sets `*problem` instead, to a new string such as "Lua 5.0 is not known".
     */
    void *(*detect)(struct module_contents *contents, char **problem);
    void (*free_layout)(void *layout);

    /* These two may come on either thread, and must be quick. */
    void *(*open)(const struct script_host *host);
    void (*close)(void *self);

    /* On the reader's thread, which must not wait. read() takes what will soon be gone from the program's
     * memory, and returns it as one block for free(), or NULL. */
    void *(*read)(void *self, struct script_moment *moment);
    struct script_lock (*find_lock)(void *self, pid_t tid, uint64_t futex);
    void (*forget_thread)(void *self, uint32_t thread);

    /* Where perf events are denied, it comes each millisecond between a running thread's samples. */
    void (*glance)(void *self, struct script_moment *moment);

    /* On one unwinder's thread at a time, some milliseconds later. `reading` may be NULL. step() moves the
     * state out of a frame that it knows better than the unwinder, or else returns false. */
    bool (*step)(void *self, const void *reading, const struct code_region *region,
                 struct unwind_state *state);
    enum weave_result (*weave)(void *self, const void *reading, struct weaving *weaving);

    /* A step for a runtime that can tell its own code where the address space knows of none. Without perf
     * events, a JIT's new pages are found late. The frame's place is then its address, with no module. */
    bool (*step_in_gap)(void *self, struct unwind_state *state);
};

#endif
