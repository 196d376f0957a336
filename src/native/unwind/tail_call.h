/* A function that ends in a jump leaves no frame, but its caller's call instruction still names it. */
#ifndef JUDDER_NATIVE_UNWIND_TAIL_CALL_H
#define JUDDER_NATIVE_UNWIND_TAIL_CALL_H

#include "native/modules/location.h"
#include "native/unwind/call_graph.h"

/* Whether `called`, which may be NULL, deserves a frame between its caller and the frame at `below`. */
bool left_by_tail_call(struct call_graph *graph, const struct code_function *called,
                       struct module_location below);

static inline struct module_location function_location(const struct code_function *function)
{
    return (struct module_location){function->start, function->module->id};
}

#endif
