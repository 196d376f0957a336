/* A function as it was written, which V8 calls a SharedFunctionInfo. Its closures all point to it. */
#ifndef JUDDER_RECORD_RUNTIMES_V8_FUNCTIONS_H
#define JUDDER_RECORD_RUNTIMES_V8_FUNCTIONS_H

#include "record/runtimes/v8/sources.h"

struct v8_function {
    uint64_t shared, script, bytecode; /* where these were when it was read */
    char *name;
    const struct v8_source *source; /* NULL: it is built into V8, and may have an empty name */
    byte_array positions;           /* of the bytecode */
};

/* Free it even if this fails. */
bool v8_function_read(struct v8_function *function, struct v8_sources *sources, struct v8_heap heap,
                      uint64_t shared);
void v8_function_free(struct v8_function *function);

/* The bytecode that it runs, or 0. */
uint64_t v8_function_bytecode(struct v8_heap heap, uint64_t shared);

#endif
