/* Tells which instructions of a function run in every call of it. */
#ifndef JUDDER_NATIVE_X86_X86_FLOW_H
#define JUDDER_NATIVE_X86_X86_FLOW_H

#include "base/memory.h"

enum {
    LARGEST_FLOW_BYTES = UINT16_MAX - 1
};

/* For the instruction at each byte, 1 + the offset of the last unavoidable instruction before it, which is
 * the one that decides whether it runs. An unavoidable one has its own offset there, and an unreachable one
 * has 0. */
struct flow {
    uint16_t *deciders;
    size_t length;
    bool only_jumps_on; /* it always ends in one and the same tail call */
};

/* A function that cannot be followed, never returns or is too large has no deciders. Free them with free().
 */
struct flow x86_flow_read(const uint8_t *code, size_t length);

#endif
