/* Finds a caller when rules and registers do not suffice, by reading the code. Return addresses of earlier
 * calls linger on the stack, so a search takes a caller only if it has ruled out every other. */
#ifndef JUDDER_NATIVE_UNWIND_UNWIND_RECOVERY_H
#define JUDDER_NATIVE_UNWIND_UNWIND_RECOVERY_H

#include "native/modules/address_space.h"
#include "native/unwind/call_graph.h"

struct unwind_walk {
    struct unwind_rules *rules;
    struct call_graph *graph;
    const struct address_space *space;
    struct unwind_state state;
    bool has_late_copy; /* of the stack, which the thread may have changed since */
};

/* makecontext() and its kin plant the address of a function's first instruction as a return address. */
bool unwind_is_fiber_start(struct unwind_rules *rules, const struct module *module, uint64_t return_address);

/* The least that rsp can be below rbp: the row tells of pushes even where the code cannot be followed. */
uint64_t unwind_least_depth(const struct unwind_row *row, struct frame_depth depth);

/* Steps out of a function whose row needs rbp, which the kernel does not give for a blocked thread. */
enum step_result unwind_step_without_rbp(struct unwind_walk *walk, const struct unwind_row *row);

/* Steps out of interrupted code that has no rules, and may not have set up a frame pointer. */
enum step_result unwind_step_from_bare_leaf(struct unwind_walk *walk);

#endif
