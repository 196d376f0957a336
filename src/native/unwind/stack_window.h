/* The return addresses in a copy of stack memory, live and stale alike, and how they link up. */
#ifndef JUDDER_NATIVE_UNWIND_STACK_WINDOW_H
#define JUDDER_NATIVE_UNWIND_STACK_WINDOW_H

#include "native/modules/address_space.h"
#include "native/unwind/call_graph.h"

/* What a call may be doing, were it live. Later ones fit a thread that runs in the kernel better. */
enum target_kind {
    TARGET_NONE,
    TARGET_UNKNOWN,
    TARGET_BRIEF,
    TARGET_LONG,
};

struct stacked_call {
    uint64_t slot;
    uint64_t return_address; /* in the caller's module */
    struct call_site site;
    struct unwind_row row;
    struct frame_depth depth; /* if the row needs rbp */

    /* Where it leads. With neither `inner` nor `leaf`, the chain stops at `entry`, or else here. */
    enum target_kind target_kind;
    const struct code_function *entry, *leaf;
    const struct stacked_call *inner;
    bool is_guess; /* the destination is computed, so only the stack speaks for these */

    bool knows_rbp;
    uint64_t rbp;

    /* The slot of the caller's own return address, or with `is_loose` the lowest that it can be. */
    uint64_t outer_slot;
    bool is_loose;
    struct stacked_call *first_inner, *next_sibling; /* the calls whose `outer_slot` is exactly this one's */
};

struct stack_window {
    struct call_graph *graph;
    const struct address_space *space;
    struct unwind_state memory;
    ARRAY(struct stacked_call) calls; /* in address order, so inner ones first */
    ARRAY(const struct stacked_call *) loose_calls;
};

void stack_window_find_calls(struct stack_window *window);

/* Finds the call's `outer_slot`. Set its `inner` first, because rbp is saved further in. */
void stack_window_link(struct stack_window *window, struct stacked_call *call);

void stack_window_free(struct stack_window *window);

#endif
