/* The page through which a consumer switches on the probe of a running process.
 *
 * Every process with a probe keeps one, at the start of a memfd that others open through /proc/PID/fd. That
 * leaves access control to the kernel. To attach, a consumer grows the memfd, sets up a `struct wire_arena`
 * past its old end, stores `wanted` and `arena_offset`, bumps `generation` and sets `gate`, in that order. */
#ifndef JUDDER_WIRE_CONTROL_H
#define JUDDER_WIRE_CONTROL_H

#include <assert.h>
#include <stdatomic.h>
#include <stdint.h>

#define WIRE_CONTROL_NAME "judder-control"
#define WIRE_CONTROL_MAGIC UINT64_C(0x4c5254434444554a)

enum {
    WIRE_VERSION = 1, /* of everything in this folder */
    WIRE_CONTROL_BYTES = 4096,
    WIRE_FIRST_CATEGORY_BIT = 8,
};

struct wire_control {
    uint64_t magic;
    uint32_t version;
    _Atomic uint32_t generation; /* a change sends each thread's next event down the slow path; never 0 */
    _Atomic uint64_t gate;       /* what judder_gate points to */
    _Atomic uint64_t wanted;     /* the gate while recording and not paused */
    _Atomic uint64_t arena_offset;
    _Atomic uint32_t paused;       /* written by the probe only */
    _Atomic uint32_t lacks_memory; /* set by a probe that cannot map the arena, and cleared by the consumer */
};
static_assert(sizeof(struct wire_control) == 48, "shared with released probes");

/* FNV-1a. */
static inline uint32_t wire_hash(const char *text, uint32_t length)
{
    uint32_t hash = 2166136261u;
    for (uint32_t i = 0; i < length; i++)
        hash = (hash ^ (uint8_t)text[i]) * 16777619u;
    return hash;
}

/* Categories share the gate's upper bits by hash, so the gate only saves work: a consumer that wants some
 * categories and not others must still filter what arrives. */
static inline uint64_t wire_category_bit(const char *category, uint32_t length)
{
    return UINT64_C(1) << (WIRE_FIRST_CATEGORY_BIT +
                           wire_hash(category, length) % (64 - WIRE_FIRST_CATEGORY_BIT));
}

#endif
