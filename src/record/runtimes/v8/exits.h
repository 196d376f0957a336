/* Of a thread that runs in the kernel no register is known. But V8 notes the frame by which a script last
 * called native code, and from there the stack can be unwound. */
#ifndef JUDDER_RECORD_RUNTIMES_V8_EXITS_H
#define JUDDER_RECORD_RUNTIMES_V8_EXITS_H

#include "record/runtimes/v8/layout.h"
#include "record/scripts/script_runtime.h"

#include <stdatomic.h>

enum {
    V8_ROOT_SLOTS = 64
};

/* Where each thread's isolate is. Threads may share a slot, since another's frame is not on their stack. */
struct v8_exits {
    _Atomic uint64_t roots[V8_ROOT_SLOTS];
};

/* Takes the state in a frame of built-in code. */
void v8_exits_learn(struct v8_exits *exits, pid_t tid, const struct unwind_state *state);

/* Gives the moment its live frame, if it can. */
void v8_exits_find(const struct v8_exits *exits, const struct v8_layout *layout,
                   struct script_moment *moment);

#endif
