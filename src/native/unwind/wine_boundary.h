/* Takes an unwind from Wine's Unix side to its Windows side. */
#ifndef JUDDER_NATIVE_UNWIND_WINE_BOUNDARY_H
#define JUDDER_NATIVE_UNWIND_WINE_BOUNDARY_H

#include "native/unwind/unwind_recovery.h"
#include "native/unwind/windows_stack.h"

/* The kind of call that the function at `start` dispatches, if any. */
enum wine_call wine_dispatcher_at(const struct module *module, uint64_t start);

/* Moves a walk that stands in a dispatcher to the Windows code that called it. Without a copy that fits, that
 * is as far as the walk will get. */
enum step_result wine_cross_boundary(struct unwind_walk *walk, enum wine_call dispatched,
                                     const struct windows_stack *stack);

#endif
