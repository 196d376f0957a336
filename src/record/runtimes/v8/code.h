/* A copy of all that is needed to name the places in one piece of bytecode or machine code. */
#ifndef JUDDER_RECORD_RUNTIMES_V8_CODE_H
#define JUDDER_RECORD_RUNTIMES_V8_CODE_H

#include "record/runtimes/v8/functions.h"

enum v8_code_kind {
    V8_CODE_BYTECODE,
    V8_CODE_BASELINE,
    V8_CODE_OPTIMIZED,
    V8_CODE_BUILTIN, /* a function such as Array.prototype.map */
    V8_CODE_REGEXP,
    V8_CODE_STUB,
};

enum {
    V8_MAX_WITNESSES = 8
};

struct v8_code {
    enum v8_code_kind kind;
    struct v8_function function;
    uint64_t start, end; /* addresses of machine code, or offsets in bytecode */

    /* Words on the heap that stay the same for as long as the code is there. */
    uint64_t witnesses[V8_MAX_WITNESSES], testimony[V8_MAX_WITNESSES];
    size_t witness_count;

    byte_array positions; /* of machine code */
    byte_array bytecode;  /* of baseline code */

    /* Of optimized code. */
    span_array frameless; /* the offsets at which the frame pointer is the caller's */
    ARRAY(struct v8_function) inlined;
    byte_array deoptimizations, inlinings;
    byte_array safepoints, translations; /* of Maglev's */
};

/* The start of the heap object that holds the machine code at an address, or 0. */
uint64_t v8_code_seek(struct v8_heap heap, uint64_t address);

/* These fill zeroed code, which must be freed even if they fail. `shared` is that of the frame's function.
 * Only baseline code depends on it. */
bool v8_code_read_machine(struct v8_code *code, struct v8_sources *sources, struct v8_heap heap,
                          uint64_t holder, uint64_t shared);
bool v8_code_read_bytecode(struct v8_code *code, struct v8_sources *sources, struct v8_heap heap,
                           uint64_t bytecode, uint64_t shared);
bool v8_code_read_builtin(struct v8_code *code, struct v8_sources *sources, struct v8_heap heap,
                          uint64_t closure, uint64_t shared);

void v8_code_free(struct v8_code *code);
size_t v8_code_bytes(const struct v8_code *code);

#endif
