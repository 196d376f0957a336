#include "native/unwind/unwind_expression.h"

#include <dwarf.h>

enum {
    MAX_DEPTH = 32,
    MAX_STEPS = 256, /* branches can loop */
    BRANCH_BYTES = 3,
};

struct machine {
    uint64_t values[MAX_DEPTH];
    size_t depth;
    enum step_result status;
};

static void note(struct machine *machine, enum step_result status)
{
    if (machine->status == STEP_OK)
        machine->status = status;
}

static void push(struct machine *machine, uint64_t value)
{
    if (machine->depth < MAX_DEPTH)
        machine->values[machine->depth++] = value;
    else
        note(machine, STEP_FAILED);
}

static uint64_t peek(struct machine *machine, uint64_t below_top)
{
    if (below_top < machine->depth)
        return machine->values[machine->depth - 1 - below_top];
    note(machine, STEP_FAILED);
    return 0;
}

static uint64_t pop(struct machine *machine)
{
    uint64_t value = peek(machine, 0);
    machine->depth -= machine->depth > 0;
    return value;
}

static void push_register(struct machine *machine, const struct unwind_state *state, uint64_t number,
                          uint64_t offset)
{
    uint64_t value = 0;
    note(machine, state_get(state, number, &value));
    push(machine, value + offset);
}

static void dereference(struct machine *machine, const struct unwind_state *state, uint64_t bytes)
{
    uint64_t value = 0;
    note(machine, state_read_stack(state, pop(machine), &value));
    push(machine, bytes < sizeof value ? value & ((UINT64_C(1) << 8 * bytes) - 1) : value);
}

static uint64_t combine(struct machine *machine, uint8_t atom, uint64_t a, uint64_t b)
{
    switch (atom) {
    case DW_OP_plus:
        return a + b;
    case DW_OP_minus:
        return a - b;
    case DW_OP_mul:
        return a * b;
    case DW_OP_and:
        return a & b;
    case DW_OP_or:
        return a | b;
    case DW_OP_xor:
        return a ^ b;
    case DW_OP_shl:
        return b < 64 ? a << b : 0;
    case DW_OP_shr:
        return b < 64 ? a >> b : 0;
    case DW_OP_shra:
        return (uint64_t)((int64_t)a >> MIN(b, 63));
    case DW_OP_eq:
        return a == b;
    case DW_OP_ne:
        return a != b;
    case DW_OP_lt:
        return (int64_t)a < (int64_t)b;
    case DW_OP_le:
        return (int64_t)a <= (int64_t)b;
    case DW_OP_gt:
        return (int64_t)a > (int64_t)b;
    case DW_OP_ge:
        return (int64_t)a >= (int64_t)b;
    default:
        note(machine, STEP_FAILED);
        return 0;
    }
}

static void run_op(struct machine *machine, const Dwarf_Op *op, const struct unwind_state *state,
                   uint64_t cfa)
{
    if (op->atom >= DW_OP_lit0 && op->atom <= DW_OP_lit31) {
        push(machine, op->atom - DW_OP_lit0);
    } else if (op->atom >= DW_OP_const1u && op->atom <= DW_OP_consts) {
        push(machine, op->number);
    } else if (op->atom >= DW_OP_breg0 && op->atom <= DW_OP_breg31) {
        push_register(machine, state, op->atom - DW_OP_breg0, op->number);
    } else if (op->atom == DW_OP_bregx || op->atom == DW_OP_regx) {
        push_register(machine, state, op->number, op->atom == DW_OP_bregx ? op->number2 : 0);
    } else if (op->atom == DW_OP_call_frame_cfa) {
        push(machine, cfa);
    } else if (op->atom == DW_OP_plus_uconst) {
        push(machine, pop(machine) + op->number);
    } else if (op->atom == DW_OP_deref || op->atom == DW_OP_deref_size) {
        dereference(machine, state, op->atom == DW_OP_deref ? sizeof(uint64_t) : op->number);
    } else if (op->atom == DW_OP_dup || op->atom == DW_OP_over || op->atom == DW_OP_pick) {
        push(machine, peek(machine, op->atom == DW_OP_pick ? op->number : op->atom == DW_OP_over));
    } else if (op->atom == DW_OP_drop) {
        pop(machine);
    } else if (op->atom == DW_OP_neg || op->atom == DW_OP_not) {
        push(machine, ~pop(machine) + (op->atom == DW_OP_neg));
    } else if (op->atom != DW_OP_nop && op->atom != DW_OP_stack_value) {
        uint64_t b = pop(machine), a = pop(machine);
        if (op->atom == DW_OP_swap)
            push(machine, b);
        push(machine, op->atom == DW_OP_swap ? a : combine(machine, op->atom, a, b));
    }
}

static size_t branch_target(const Dwarf_Op *ops, size_t count, const Dwarf_Op *branch)
{
    uint64_t offset = branch->offset + BRANCH_BYTES + (uint64_t)(int16_t)branch->number;
    size_t index = 0;
    while (index < count && ops[index].offset != offset)
        index++;
    return index;
}

enum step_result unwind_expression_run(const Dwarf_Op *ops, size_t count, const struct unwind_state *state,
                                       uint64_t cfa, struct expression_result *out)
{
    if (!count)
        return STEP_FAILED;
    struct machine machine = {.status = STEP_OK};
    for (size_t at = 0, steps = 0; at < count && machine.status == STEP_OK; steps++) {
        const Dwarf_Op *op = &ops[at++];
        if (steps == MAX_STEPS)
            return STEP_FAILED;
        if (op->atom != DW_OP_skip && op->atom != DW_OP_bra)
            run_op(&machine, op, state, cfa);
        else if (op->atom == DW_OP_skip || pop(&machine))
            at = branch_target(ops, count, op);
    }
    out->number = pop(&machine);
    out->is_value = ops[count - 1].atom == DW_OP_stack_value || ops[count - 1].atom == DW_OP_regx;
    return machine.status;
}
