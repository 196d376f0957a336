/* The memory that one recorder shares with all the processes it records.
 *
 * Each thread or fiber writes a *stream*: a slot that says who it is, and a chain of chunks that hold its
 * events. Probes take slots and chunks by clearing a bit, and the recorder gives them back. Any of the
 * processes may die or scribble at any point, so both sides bound every number that they read here. */
#ifndef JUDDER_WIRE_ARENA_H
#define JUDDER_WIRE_ARENA_H

#include "wire/control.h"
#include "wire/events.h"

#include <linux/futex.h>
#include <stdalign.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/mman.h>

/* "fd:FD:PID:INODE" for a memfd that is inherited as FD and also found in /proc/PID/fd, where '@' and a
 * socket may follow; "shm:ID:PAGE_ID" for System V, where a probe that cannot map the arena sets
 * `lacks_memory` in the second segment, a `struct wire_control`. */
#define WIRE_ARENA_VARIABLE "JUDDER_ARENA"
#define WIRE_PRELOAD_VARIABLE "JUDDER_PRELOAD" /* what the hooks keep in front of LD_PRELOAD */
#define WIRE_ARENA_MAGIC UINT64_C(0x414e52414444554a)
#define WIRE_JAVA_SIGN UINT32_C(0x4156414a) /* no stray write makes it by chance */

enum {
    WIRE_SLOTS = 16384,
    /* Quiet streams hold a small chunk each, so thousands fit; busy ones switch chunks rarely with large
     * ones. */
    WIRE_SMALL_CHUNKS = 8192,
    WIRE_SMALL_BYTES = 2048,
    WIRE_LARGE_CHUNKS = 512,
    WIRE_LARGE_BYTES = 65536,
    WIRE_CHUNKS = WIRE_SMALL_CHUNKS + WIRE_LARGE_CHUNKS,
    WIRE_NAMES = 1250000,
    WIRE_NAME_BUCKETS = 1 << 18,
    WIRE_NAME_TEXT_BYTES = 48 << 20,
    WIRE_PLACE = 1,
    WIRE_OVERFLOW_NAME = WIRE_FIRST_NAME, /* stands for every name that found no room */
};

enum wire_slot_state {
    WIRE_SLOT_EMPTY = 0,
    WIRE_SLOT_LIVE = 1,
    WIRE_SLOT_ENDED = 2,
};

enum wire_slot_kind {
    WIRE_SLOT_THREAD = 0,
    WIRE_SLOT_FIBER = 1,
    WIRE_SLOT_IMAGE = 2,  /* no stream: says that earlier images with this pid have exited or called exec */
    WIRE_SLOT_SHARED = 3, /* takes the frees of threads that have no stream, and has no track */
};

enum wire_chunk_size {
    WIRE_SMALL = 1,
    WIRE_LARGE = 2,
};

struct wire_slot {
    alignas(128) _Atomic uint32_t state; /* released after the fields that do not change */
    uint32_t kind;
    uint32_t image; /* unique to one process between fork, exec and exit */
    int32_t pid;
    uint64_t tid; /* or the fiber's serial */
    uint64_t pid_namespace;
    uint64_t start_ticks;
    uint64_t end_ticks;
    _Atomic uint32_t first_chunk;
    _Atomic uint32_t given_name;
    _Atomic uint64_t system_name[2]; /* 16 characters */
    uint32_t program_name;
    uint16_t is_forked; /* its image has inherited a heap */
    uint16_t is_hooked; /* the preloaded copy of the probe serves it */
    _Atomic uint64_t dropping_since_ticks;
    _Atomic uint64_t dropped_events;
    _Atomic uint64_t dropped_marks;
};
static_assert(sizeof(struct wire_slot) == 128, "shared with released probes");

/* Chunks are numbered from 1, small ones first. */
struct wire_chunk {
    _Atomic uint32_t used; /* words; released after each event, so a killed program loses none */
    _Atomic uint32_t next; /* released after the last change to `used` */
    uint32_t words[];
};

/* A text with its place in the source, if it has one. Never changes once its id has been seen.
 *
 * A *place* is a name with no text and the category WIRE_PLACE. Its line is an address as linked, and its
 * file a module: a name whose text is its wire_header_hash() or 0 in hexadecimal, a space, and the end of a
 * line of /proc/PID/maps, from the device on. */
struct wire_name {
    uint32_t next_in_bucket;
    uint32_t text_offset;
    uint32_t length;
    uint32_t file;     /* the id of another name, or 0 */
    uint32_t category; /* likewise */
    uint32_t line;
};

/* What the recorder wants beyond zones, marks and notes. Zeroed, it asks for nothing. */
struct wire_wishes {
    uint32_t blocks;
    uint32_t locks;
    uint64_t sampling_bytes; /* 0: every block */
    uint64_t call_depth;     /* instrumented calls up to this deep are zones, named by their places */
};

struct wire_header {
    uint64_t magic;
    uint32_t version;
    uint32_t use_counter;
    uint32_t lossless;
    /* A robust futex that the recorder holds, so the kernel itself says when that has died. */
    _Atomic uint32_t recorder;
    _Atomic uint32_t returns; /* bumped when slots or chunks come back, so that nobody searches in vain */
    _Atomic uint32_t image_count;
    _Atomic uint32_t name_count;
    _Atomic uint32_t name_text_used;
    _Atomic uint64_t dropped_without_slot;
    _Atomic int32_t only_pid;   /* unless 0, the children of this process stay out */
    _Atomic uint32_t exhausted; /* enum wire_chunk_size: those for which waiting is in vain */
    struct wire_wishes wishes;
    _Atomic uint32_t java_sign;        /* WIRE_JAVA_SIGN once the hooks have seen a JVM created */
    _Atomic int32_t unhooked_programs; /* started where the preloaded libraries cannot be read */

    /* While the recorder rests, the first probe that takes a chunk or a slot clears `wants_ring`, and bumps
     * and wakes the futex `rings`. Probes up to release 0.2 do not, and count only in `image_count`. */
    _Atomic uint32_t wants_ring, rings, ringing_images;

    uint32_t graphics; /* enum wire_graphics_flag */
};

struct wire_arena {
    struct wire_header header;
    alignas(64) _Atomic uint64_t free_slots[WIRE_SLOTS / 64];
    _Atomic uint64_t free_chunks[WIRE_CHUNKS / 64];
    alignas(4096) unsigned char small_chunks[WIRE_SMALL_CHUNKS][WIRE_SMALL_BYTES];
    unsigned char large_chunks[WIRE_LARGE_CHUNKS][WIRE_LARGE_BYTES];
    struct wire_slot slots[WIRE_SLOTS];
    _Atomic uint32_t name_buckets[WIRE_NAME_BUCKETS];
    struct wire_name names[WIRE_NAMES];
    char name_text[WIRE_NAME_TEXT_BYTES];
    _Atomic uint8_t is_unwanted[WIRE_NAMES]; /* functions whose calls the recorder would throw away */
};
static_assert(offsetof(struct wire_arena, free_slots) == 128, "shared with released probes");
static_assert(sizeof(struct wire_arena) == 135065600, "shared with released probes");

static inline bool wire_is_recording(struct wire_arena *arena)
{
    return atomic_load_explicit(&arena->header.recorder, memory_order_relaxed) & FUTEX_TID_MASK;
}

/* `number` is from 1 to WIRE_CHUNKS. */
static inline struct wire_chunk *wire_chunk(struct wire_arena *arena, uint32_t number)
{
    return (struct wire_chunk *)(number <= WIRE_SMALL_CHUNKS
                                     ? arena->small_chunks[number - 1]
                                     : arena->large_chunks[number - 1 - WIRE_SMALL_CHUNKS]);
}

static inline uint32_t wire_chunk_words(uint32_t number)
{
    return ((number <= WIRE_SMALL_CHUNKS ? WIRE_SMALL_BYTES : WIRE_LARGE_BYTES) - sizeof(struct wire_chunk)) /
           sizeof(uint32_t);
}

/* The text of a name that was copied out of the arena, or NULL if it points outside. */
static inline const char *wire_name_text(const struct wire_arena *arena, const struct wire_name *name)
{
    bool fits =
        name->length <= WIRE_MAX_NAME_BYTES && name->text_offset <= WIRE_NAME_TEXT_BYTES - name->length;
    return fits ? arena->name_text + name->text_offset : NULL;
}

#endif
