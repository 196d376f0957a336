/* Recognises the few x86-64 instructions that tell about calls and frames. These match bytes without
 * decoding from a known boundary, so check what they say against the stack. */
#ifndef JUDDER_SYMBOLS_X86_CODE_H
#define JUDDER_SYMBOLS_X86_CODE_H

#include "symbols/module.h"

enum call_kind {
    CALL_NONE,
    CALL_DIRECT,
    CALL_THROUGH_PLT,
    CALL_INDIRECT,
};

/* The call that ends just before an address. Sets `*target` for CALL_DIRECT. */
enum call_kind x86_call_before(const struct module *module, uint64_t address, uint64_t *target);

bool x86_system_call_before(const struct module *module, uint64_t address);

struct prologue {
    bool sets_rbp;
    uint64_t local_bytes; /* subtracted from rsp after the pushes */
    bool frame_varies;    /* alloca, or a realigned stack */
};

/* Reads a function from `start` up to `position`, where it is stopped, and on to `end` for `frame_varies`. */
struct prologue x86_read_prologue(const struct module *module, uint64_t start, uint64_t position,
                                  uint64_t end);

#endif
