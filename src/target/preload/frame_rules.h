/* How to get from a return address to its function's caller, from the module's call-frame information. */
#ifndef JUDDER_TARGET_PRELOAD_FRAME_RULES_H
#define JUDDER_TARGET_PRELOAD_FRAME_RULES_H

#include <stdint.h>

/* A rule is one of these, plus two distances in words: from that register up to the caller's stack pointer,
 * and from there down to the saved frame pointer, or 0 if it is unchanged. */
enum frame_kind {
    FRAME_BY_STACK_POINTER,
    FRAME_BY_FRAME_POINTER,
    FRAME_OUTERMOST,
    FRAME_UNKNOWN, /* JIT code, a signal's frame, or a stack that was realigned through a third register */
};

enum {
    RULE_KIND_MASK = 3,
    RULE_SAVED_SHIFT = 2,
    RULE_SAVED_MASK = 63,
    RULE_SIZE_SHIFT = 8,
};

uint32_t frame_rule_at(uintptr_t return_address);

/* The start of the function, or piece of one, that holds the call. 0 if unknown. */
uintptr_t function_start_at(uintptr_t return_address);

#endif
