/* Series of weighted stacks: samples, waits and the like. The numbers here are stored in files. */
#ifndef JUDDER_CAPTURE_MODEL_SERIES_MODEL_H
#define JUDDER_CAPTURE_MODEL_SERIES_MODEL_H

#include "base/memory.h"

enum {
    SERIES_LIMIT = 1 << 16,
    STACK_LIMIT = 1 << 26,
    HEAP_STEP_NS = 10,
    DECIMALS_LIMIT = 9,
};

#define HEAP_NO_SERIAL UINT64_MAX /* for a block whose allocation's serial was not kept */

/* Neither holds what a thread did beside its samples and waits. */
#define GRAPHICS_SERIES "graphics"
#define GPU_SERIES "gpu"

/* Series are numbered from 1. Names are string ids. */
struct series {
    uint32_t name, unit;
    bool weights_last; /* an entry's weight is the time from its start to its end, and it is shared between
                          frames */
    bool is_heap;      /* its entries are blocks of memory, which are allocated and freed */
    bool is_timeless;  /* its entries have no times, and all stand at 0 */
    uint8_t decimals;  /* a stored weight is the true one times ten to this power */
};

/* A stored weight over this is the true one. */
static inline int64_t series_divisor(const struct series *series)
{
    int64_t divisor = 1;
    for (int i = 0; i < series->decimals; i++)
        divisor *= 10;
    return divisor;
}

/* What a thread was doing. */
enum entry_state {
    STATE_USER = 0,
    STATE_KERNEL = 1,
    STATE_FAULT = 2,  /* in the kernel for a page fault, or waiting for the page */
    STATE_UNSEEN = 3, /* running, but not in user mode; the stack is what the samples around it share */
    STATE_BLOCKED = 4,
    STATE_LOCK = 5,
    STATE_PREEMPTED = 6,
    STATE_LATE = 7, /* still asleep, though the time at which it had asked to be woken had come */
    /* What became of a block in a heap. */
    STATE_ALLOCATED = 8,
    STATE_FREED = 9,
    STATE_FREED_AT_ONCE = 10, /* before its thread allocated or freed another: a temporary */
    STATE_LEAKED = 11,        /* it was live when its process ended */
    STATE_CODES = 16
};

/* A free or a leak restates its block's weight, count, track, stack and label. */
struct entry {
    int64_t time_ns, weight;
    uint32_t track;
    uint32_t stack;       /* 0: the empty one */
    uint64_t count;       /* below 2^32 in a heap */
    uint32_t other_track; /* the thread that this one waited for or lost its processor to, where that is known
                             for certain, or that freed its block */
    enum entry_state state;
    uint32_t label;            /* the location that names its object or its block's type, or 0 */
    uint32_t other_stack : 31; /* where the holder released the lock, or 0 */
    bool has_timed_out : 1; /* it was blocked until its deadline, where something else could have woken it */
    int64_t born_ns;        /* of a block */
};

typedef ARRAY(struct entry) entry_array;

static inline int64_t entry_end_ns(const struct series *series, const struct entry *entry)
{
    return entry->time_ns + (series->weights_last ? entry->weight : 0);
}

/* A wait that goes on is recorded in parts, each starting where the one before ends. Only the first has a
 * count, and it lasts at least this long. */
#define MIN_FIRST_PART_NS INT64_C(400000000)

/* The late end of a sleep is no second sleep. */
static inline uint64_t entry_calls(const struct entry *entry)
{
    return entry->state == STATE_LATE ? 0 : entry->count;
}

static inline bool entry_may_go_on(const struct series *series, const struct entry *entry)
{
    return series->weights_last && entry_calls(entry) == 1 && entry->weight >= MIN_FIRST_PART_NS;
}

static inline bool entry_ends_block(const struct entry *entry)
{
    return entry->state >= STATE_FREED && entry->state <= STATE_LEAKED;
}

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
    uint32_t offset;   /* in an outermost one without a name: how far the place is from its start, or 0 */
};

/* Stack frames that stand for no function. */
#define LABEL_CUT "[cut]"
#define LABEL_TRACED "[traced]"
#define LABEL_NO_STACK "[no stack]"
#define LABEL_FIRST_DRAW "[first draw]" /* with a shader, which a driver may compile only then */
/* These two fill a goroutine's track: where nobody looked at it, and until another takes its place. */
#define LABEL_NOT_SEEN "[not seen]"
#define LABEL_ENDED "[ended]"

#endif
