/* A frame names its function through a closure. Young ones move every few milliseconds, so they are looked up
 * on the reader's thread, long before the stack is unwound. */
#ifndef JUDDER_RECORD_RUNTIMES_V8_CLOSURES_H
#define JUDDER_RECORD_RUNTIMES_V8_CLOSURES_H

#include "record/runtimes/v8/heap.h"
#include "record/scripts/script_runtime.h"

enum {
    V8_RECENT_CLOSURES = 251,
    V8_MAX_NEW_CLOSURES = 24,
};

/* One that keeps turning up is old, and can wait. */
struct v8_recent_closures {
    uint64_t addresses[V8_RECENT_CLOSURES];
};

struct v8_new_closures {
    size_t count;
    int64_t read_ns;
    uint64_t addresses[V8_MAX_NEW_CLOSURES], shared[V8_MAX_NEW_CLOSURES];
};

/* A block for free(), or NULL. */
struct v8_new_closures *v8_closures_read(struct v8_recent_closures *recent, const struct v8_layout *layout,
                                         const struct script_moment *moment);

/* The closure in a frame at some time. */
struct v8_closure {
    uint64_t address;
    int64_t time_ns;
    uint64_t shared;
    bool is_read;
    bool is_fresh; /* it was read before another could take its place */
};

/* `read` may be NULL. */
struct v8_closure v8_closure_at(const struct v8_new_closures *read, uint64_t address, int64_t time_ns);

/* Its SharedFunctionInfo. If it has moved long ago, that may be anything. */
uint64_t v8_closure_shared(struct v8_heap heap, struct v8_closure *closure);

#endif
