/* Tells where the caller of JIT-compiled code is, by reading that code. The runtimes' own tables leave out
 * epilogues, or cannot be found in a stripped build. */
#ifndef JUDDER_RECORD_SCRIPTS_CIL_FRAME_RULES_H
#define JUDDER_RECORD_SCRIPTS_CIL_FRAME_RULES_H

#include "native/unwind/unwind_state.h"

/* Each is a number of bytes below the caller's rsp, or 0 for unknown. */
struct frame_rule {
    uint32_t rsp;
    uint32_t rbp;
    uint32_t saved_rbp; /* 0: the register still holds the caller's */
};

#define FRAME_AFTER_CALL ((struct frame_rule){.rsp = sizeof(uint64_t)})

struct frame_change {
    uint32_t offset;
    struct frame_rule rule;
};

struct frame_rules {
    ARRAY(struct frame_change) changes;
    u32_array call_ends;
    bool has_varying_size;
};

struct frame_rules frame_rules_read(const uint8_t *code, size_t length, struct frame_rule at_entry);
void frame_rules_free(struct frame_rules *rules);

/* False if the state is after a call, but the code at `start` has none there. */
bool frame_rules_fit(const struct frame_rules *rules, uint64_t start, const struct unwind_state *state);

/* Moves the state to the caller, or else leaves it alone. */
enum step_result frame_rules_step(const struct frame_rules *rules, uint64_t start,
                                  struct unwind_state *state);

/* The same in a stub, which has no known start and calls nothing. It reads the code ahead, and takes
 * the first jump for the way out, so the caller must check the result. */
bool frame_step_from_stub(pid_t tid, struct unwind_state *state);

#endif
