/* Tells which calls at a location happen whenever their caller runs. Samples miss a cheap function, and this
 * shows that it ran nevertheless. */
#ifndef JUDDER_NATIVE_NAMES_UNCONDITIONAL_CALLS_H
#define JUDDER_NATIVE_NAMES_UNCONDITIONAL_CALLS_H

#include "base/map.h"
#include "native/names/module_reader.h"
#include "native/x86/x86_flow.h"

/* What is known of one module's functions. Zeroed, it is empty. */
struct unconditional_calls {
    struct map numbers; /* by a function's start */
    ARRAY(struct flow) flows;
};

enum call_condition {
    CALL_UNKNOWN,
    CALL_ALWAYS,   /* for a function's start: it always makes its one tail call */
    CALL_DISPATCH, /* the call is always made, but through a pointer, so to any function */
    CALL_DECIDED,  /* by the instruction at `*decider`, which always runs */
};

enum call_condition call_condition_at(struct unconditional_calls *unconditional,
                                      const struct module_reader *reader, uint64_t address,
                                      uint64_t *decider);
void unconditional_calls_free(struct unconditional_calls *unconditional);

#endif
