/* Finds a caller when rules and registers do not suffice, by reading the code. */
#ifndef JUDDER_SYMBOLS_UNWIND_RECOVERY_H
#define JUDDER_SYMBOLS_UNWIND_RECOVERY_H

#include "symbols/address_space.h"
#include "symbols/unwind_rules.h"

struct unwind_walk {
    struct unwind_rules *rules;
    const struct address_space *space;
    struct unwind_state state;
    bool inferred;
};

/* Where rbp is if the frame holds only the row's pushes and the prologue's locals. */
uint64_t unwind_lowest_rbp(const struct unwind_row *row, uint64_t sp, uint64_t local_bytes);

/* Steps out of a function whose row needs rbp, which the kernel does not give for a blocked thread. */
enum step_result unwind_step_without_rbp(struct unwind_walk *walk, const struct unwind_row *row);

/* Steps out of interrupted code that has no rules, and may not have set up a frame pointer. */
enum step_result unwind_step_from_bare_leaf(struct unwind_walk *walk);

#endif
