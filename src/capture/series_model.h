/* Series of weighted stacks: samples, waits and the like. The numbers here are stored in files. */
#ifndef JUDDER_CAPTURE_SERIES_MODEL_H
#define JUDDER_CAPTURE_SERIES_MODEL_H

#include "base/memory.h"

enum {
    SERIES_LIMIT = 1 << 16,
    STACK_LIMIT = 1 << 26,
};

/* Series are numbered from 1. Names are string ids. */
struct series {
    uint32_t name, unit;
    bool weights_last; /* an entry's weight is the time from its start to its end, and it is shared between
                          frames */
};

/* What a thread was doing. */
enum entry_state {
    STATE_USER = 0,
    STATE_KERNEL = 1,
    STATE_FAULT = 2,  /* in the kernel for a page fault, or waiting for the page */
    STATE_UNSEEN = 3, /* running, but not in user mode; the stack is what the samples around it share */
    STATE_BLOCKED = 4,
    STATE_LOCK = 5,
    STATE_PREEMPTED = 6,
    STATE_CODES = 16
};

struct entry {
    int64_t time_ns, weight;
    uint32_t track;
    uint32_t stack; /* 0: the empty one */
    uint32_t count;
    uint32_t other_track; /* the thread that this one waited for or lost its processor to, where that is known
                             for certain */
    enum entry_state state;
};

typedef ARRAY(struct entry) entry_array;

/* Stacks are numbered from 1, each after its parent. */
struct stack {
    uint32_t parent, location;
};

/* A location is a place in code: the function there, then those inlined into it. The category of each one's
 * site is its module. */
struct located_function {
    uint32_t site;
    bool is_system;
    bool always_calls; /* it cannot return without making the call that it is at */
};

/* Stack frames that stand for no function. */
#define LABEL_CUT "[cut]"
#define LABEL_TRACED "[traced]"
#define LABEL_NO_STACK "[no stack]"

#endif
