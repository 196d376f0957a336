#include "native/unwind/unwind_step.h"

#include "native/unwind/unwind_expression.h"

static enum step_result step_flat(const struct unwind_row *row, struct unwind_state *state)
{
    uint64_t cfa, return_address, sp = state->registers[DWARF_RSP];
    enum step_result result = state_get(state, row->cfa_register, &cfa);
    if (result != STEP_OK)
        return result;
    cfa += (uint64_t)(int64_t)row->cfa_offset;
    if (cfa <= sp)
        return STEP_FAILED;
    result = state_read_stack(state, cfa - 8, &return_address);
    if (result != STEP_OK)
        return result;

    state->known &= CALLEE_SAVED_BITS;
    for (size_t i = 0; i < SAVED_REGISTER_COUNT; i++) {
        /* An epilogue keeps the rule for a register that it has popped. The slot then lies below the copy,
         * and the register already holds the caller's value. */
        uint64_t value;
        if (row->saved_at[i] && state_read_stack(state, cfa + (uint64_t)row->saved_at[i], &value) == STEP_OK)
            state_set(state, saved_registers[i], value);
    }
    state_set(state, DWARF_RSP, cfa);
    state_set(state, DWARF_RIP, return_address);
    state->after_call = true;
    return STEP_OK;
}

static enum step_result evaluate(const struct unwind_rules *rules, struct expression expression,
                                 const struct unwind_state *state, uint64_t cfa,
                                 struct expression_result *out)
{
    return unwind_expression_run(rules->ops.items + expression.first_op, expression.op_count, state, cfa,
                                 out);
}

static enum step_result step_general(const struct unwind_rules *rules, const struct unwind_row *row,
                                     struct unwind_state *state)
{
    const struct general_row *general = &rules->general_rows.items[row->general_index];
    struct expression_result cfa;
    enum step_result result = evaluate(rules, general->cfa, state, 0, &cfa);
    if (result != STEP_OK)
        return result;

    struct unwind_state caller = *state;
    caller.known &= CALLEE_SAVED_BITS;
    caller.after_call = row->kind != ROW_SIGNAL;
    state_set(&caller, DWARF_RSP, cfa.number);
    uint64_t sp = state->registers[DWARF_RSP];
    for (unsigned number = 0; number < DWARF_REGISTER_COUNT; number++) {
        if (!general->registers[number].op_count)
            continue;
        struct expression_result found = {0};
        result = evaluate(rules, general->registers[number], state, cfa.number, &found);
        if (result == STEP_OK && !found.is_value) {
            /* After gcc's realigning epilogue has restored rbp, rules based on it point out of the frame. */
            bool in_frame = found.number >= sp && found.number < cfa.number;
            if (row->kind == ROW_GENERAL && !in_frame && (REGISTER_BIT(number) & CALLEE_SAVED_BITS))
                continue;
            result = state_read_stack(state, found.number, &found.number);
        }
        if (result == STEP_OK)
            state_set(&caller, number, found.number);
        else if (number == DWARF_RIP || number == DWARF_RSP)
            return result;
        else
            caller.known &= ~REGISTER_BIT(number);
    }
    /* vfork holds its return address in a register, so the leaf alone may have an empty frame. */
    if (row->kind == ROW_GENERAL && caller.registers[DWARF_RSP] < sp + state->after_call)
        return STEP_FAILED;
    *state = caller;
    return STEP_OK;
}

static enum step_result step_frame_pointer(struct unwind_state *state)
{
    static const struct unwind_row row = {
        .kind = ROW_FLAT, .cfa_register = DWARF_RBP, .cfa_offset = 16, .saved_at = {-16}};
    uint64_t rbp = state->registers[DWARF_RBP];
    if (state_knows(state, DWARF_RBP) && (rbp % 8 || rbp < state->registers[DWARF_RSP]))
        return STEP_FAILED;
    enum step_result result = step_flat(&row, state);
    if (result == STEP_OK) /* there is no telling where the function saved the others */
        state->known &= REGISTER_BIT(DWARF_RBP) | REGISTER_BIT(DWARF_RSP) | REGISTER_BIT(DWARF_RIP);
    return result;
}

enum step_result unwind_step(const struct unwind_rules *rules, const struct unwind_row *row,
                             struct unwind_state *state)
{
    if (row->kind == ROW_FLAT)
        return step_flat(row, state);
    if (row->kind == ROW_INJECTED) {
        enum step_result result = step_flat(row, state);
        state->after_call = false;
        return result;
    }
    if (row->kind == ROW_WINDOWS) {
        struct windows_rule rule;
        memcpy(&rule, intern_text(&rules->windows_rules, row->general_index), sizeof rule);
        return windows_rule_follow(&rule, state);
    }
    if (row->kind == ROW_SWITCHED || row->kind == ROW_WINE_DISPATCHER)
        return STEP_BEYOND_COPY;
    if (row->kind == ROW_NONE)
        return step_frame_pointer(state);
    return row->kind == ROW_OUTERMOST ? STEP_OUTERMOST : step_general(rules, row, state);
}
