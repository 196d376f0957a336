/* What is known of a thread at one point of an unwind. */
#ifndef JUDDER_NATIVE_UNWIND_UNWIND_STATE_H
#define JUDDER_NATIVE_UNWIND_UNWIND_STATE_H

#include "base/memory.h"

/* DWARF's numbers for x86-64. */
enum {
    DWARF_RBX = 3,
    DWARF_RSI,
    DWARF_RDI,
    DWARF_RBP,
    DWARF_RSP,
    DWARF_R12 = 12,
    DWARF_R13,
    DWARF_R14,
    DWARF_R15,
    DWARF_RIP,
    DWARF_REGISTER_COUNT
};

#define REGISTER_BIT(number) (UINT32_C(1) << (number))

#define CALLEE_SAVED_BITS                                                                                    \
    (REGISTER_BIT(DWARF_RBX) | REGISTER_BIT(DWARF_RBP) | REGISTER_BIT(DWARF_R12) | REGISTER_BIT(DWARF_R13) | \
     REGISTER_BIT(DWARF_R14) | REGISTER_BIT(DWARF_R15))

enum step_result {
    STEP_OK,
    STEP_OUTERMOST,
    STEP_BEYOND_COPY,
    STEP_NEEDS_RBP,
    STEP_FAILED,
};

struct unwind_state {
    uint64_t registers[DWARF_REGISTER_COUNT];
    uint32_t known;  /* a bit for each register */
    bool after_call; /* rip is a return address, not the next instruction of interrupted code */
    const uint8_t *stack;
    uint64_t stack_start;
    size_t stack_bytes;
};

static inline bool state_knows(const struct unwind_state *state, unsigned number)
{
    return state->known & REGISTER_BIT(number);
}

static inline void state_set(struct unwind_state *state, unsigned number, uint64_t value)
{
    state->registers[number] = value;
    state->known |= REGISTER_BIT(number);
}

static inline enum step_result state_get(const struct unwind_state *state, uint64_t number, uint64_t *out)
{
    if (number >= DWARF_REGISTER_COUNT || !state_knows(state, (unsigned)number))
        return number == DWARF_RBP ? STEP_NEEDS_RBP : STEP_FAILED;
    *out = state->registers[number];
    return STEP_OK;
}

static inline enum step_result state_read_stack(const struct unwind_state *state, uint64_t address,
                                                uint64_t *out)
{
    const uint64_t largest_stack_bytes = 256 << 20; /* anything further is no stack address */
    uint64_t offset = address - state->stack_start;
    if (offset >= state->stack_bytes || state->stack_bytes - offset < sizeof *out)
        return offset < largest_stack_bytes ? STEP_BEYOND_COPY : STEP_FAILED;
    memcpy(out, state->stack + offset, sizeof *out);
    return STEP_OK;
}

/* The instruction after a call can belong to another line, or to another function if the callee never
 * returns. */
static inline uint64_t state_code_address(const struct unwind_state *state)
{
    return state->registers[DWARF_RIP] - state->after_call;
}

#endif
