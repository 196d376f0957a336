/* Events as they lie in a chunk: a run of 32-bit words.
 *
 * A word's low half is its operation. A zone's end, or its begin (the operation is then the id of its name),
 * takes that one word, whose high half holds the ticks since the event before. Anything else, and any zone
 * event that does not fit or opens a chunk, is a `struct wire_record`, whose high half is its length in
 * words. */
#ifndef JUDDER_WIRE_EVENTS_H
#define JUDDER_WIRE_EVENTS_H

#include <assert.h>
#include <stdint.h>

enum wire_operation {
    WIRE_SHORT_END = 0,
    WIRE_BEGIN = 1,
    WIRE_END = 2,
    WIRE_STRAY_END = 3, /* no zone was open */
    WIRE_CUT = 4,       /* the process paused at this time: every open zone is unfinished */
    WIRE_GAP = 5,       /* dropping ends; struct wire_gap. Begins follow for the zones opened meanwhile. */
    WIRE_STALL = 6,     /* a lossless wait began; uint64_t ticks at its end */
    WIRE_PAUSE = 7,
    WIRE_RESUME = 8,
    WIRE_MARK = 9,         /* uint64_t enum wire_mark_source */
    WIRE_INTEGER = 10,     /* int64_t; without a name it belongs to the innermost zone */
    WIRE_REAL = 11,        /* double; likewise */
    WIRE_ZONE_TEXT = 12,   /* struct wire_text, then its bytes */
    WIRE_MESSAGE = 13,     /* likewise */
    WIRE_SPAN = 14,        /* struct wire_span */
    WIRE_ASYNC_BEGIN = 15, /* uint64_t id */
    WIRE_ASYNC_END = 16,   /* likewise */
    WIRE_FIBER = 17,       /* uint64_t serial of the fiber that this thread runs from now on, or 0 */
    WIRE_STACK = 18,       /* the name is a slot, which now holds the places that follow, from the leaf on */
    WIRE_ALLOCATE = 19,    /* struct wire_block. For this and the next three, the name is the block's type. */
    WIRE_FREE = 20,        /* struct wire_free, as for the next two */
    WIRE_FREE_AT_ONCE = 21, /* the thread has allocated and freed nothing since */
    WIRE_FREE_ALL = 22,
    WIRE_LOCK_WAIT = 23,     /* struct wire_lock. The name is the lock's place, if it lies in a module. */
    WIRE_LOCK_WAIT_END = 24, /* likewise */
    WIRE_LOCK_RELEASE = 25,  /* likewise; some thread may be waiting for it */
    WIRE_MOVE_OUT = 26,      /* ends a zone that outlives the call around it, and begins again after that */
    WIRE_GRAPHICS_CALL = 27, /* struct wire_graphics_call */
    WIRE_GPU_WORK = 28,      /* struct wire_gpu_work */
    WIRE_AGENT = 31,         /* what a runtime's agent sends, such as a struct java_record */
    WIRE_FIRST_NAME = 32,
};

enum wire_mark_source {
    WIRE_MARK_PROBE = 0,
    WIRE_MARK_PRESENT = 1,
};

enum {
    WIRE_SHORT_LIMIT = 0x10000, /* for both halves of a word */
    WIRE_MAX_DEPTH = 16000,
    WIRE_MAX_NAME_BYTES = 1024,
    WIRE_MAX_TEXT_BYTES = 16384,
    WIRE_MAX_STACK_DEPTH = 256, /* a last place of 0 says that the stack is cut */
    WIRE_STACK_SLOTS = 8192,    /* of each stream; numbered from 1, with 0 for no stack */
};

/* Aligned to four bytes only, as is what follows it. */
struct wire_record {
    uint32_t head;
    uint32_t name;
    uint64_t ticks;
};
static_assert(sizeof(struct wire_record) == 16, "shared with released probes");

/* The counts run from the stream's start. */
struct wire_losses {
    uint64_t since_ticks;
    uint64_t events;
    uint64_t marks;
};

struct wire_gap {
    struct wire_losses losses;
    uint64_t zones_kept; /* how many of the outermost zones stayed open throughout */
};

#define WIRE_SAVE_LEVEL 0x53415645u /* of a message that is information, and asks for the last seconds */

struct wire_text {
    uint32_t level;
    uint32_t length;
};

struct wire_span {
    uint64_t start_ns; /* on CLOCK_MONOTONIC */
    uint64_t end_ns;
    uint64_t track_name;
};

struct wire_block {
    uint64_t address;
    uint64_t bytes;
    uint64_t stack_slot;
};

struct wire_free {
    uint64_t address;
    uint64_t tid; /* left out but in a shared stream */
};

enum wire_lock_kind {
    WIRE_MUTEX = 0,
    WIRE_READ_WRITE_LOCK = 1,
};

struct wire_lock {
    uint64_t address;
    uint32_t stack_slot;
    uint32_t kind;
    int32_t holder_tid; /* 0: unknown */
    uint32_t waited_us; /* unless 0, the wait is told of only now, at its end */
};

#endif
