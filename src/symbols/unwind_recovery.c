#include "symbols/unwind_recovery.h"

#include "symbols/unwind_step.h"
#include "symbols/x86_code.h"

enum {
    FRAME_ALIGNMENT = 16, /* of rbp, since the ABI aligns the stack at each call */
    TRIAL_DEPTH = 8,
    MAX_TRIALS = 64,
    BARE_FUNCTION_BYTES = 4096,
};

/* How well the instruction before a return address fits the function that it would return from. */
enum fit {
    FIT_EXACT,    /* a call of that function */
    FIT_POSSIBLE, /* an indirect call, or code that we cannot read */
    FIT_POOR,     /* a call of another function, which is right only if that one ended in a jump */
    FIT_NONE,
};

struct function {
    const struct module *module; /* NULL: its bounds are unknown */
    uint64_t start, end, position;
};

static struct function function_of(const struct unwind_walk *walk, const struct unwind_state *state)
{
    struct function function = {0};
    const struct code_region *region = address_space_region_at(walk->space, state_code_address(state));
    if (region &&
        unwind_rules_function_at(walk->rules, region->module, state_code_address(state) - region->bias,
                                 &function.start, &function.end)) {
        function.module = region->module;
        function.position = state->registers[DWARF_RIP] - region->bias;
    }
    return function;
}

static enum fit fit_of(const struct unwind_walk *walk, uint64_t return_address, const struct function *callee)
{
    const struct code_region *region = address_space_region_at(walk->space, return_address - 1);
    if (!region)
        return FIT_NONE;
    const struct module *module = region->module;
    if (module->kind != MODULE_ELF)
        return FIT_POSSIBLE;

    uint64_t address = return_address - region->bias, target;
    switch (x86_call_before(module, address, &target)) {
    case CALL_DIRECT:
        if (!callee->module)
            return FIT_POOR;
        return module == callee->module && target == callee->start ? FIT_EXACT : FIT_POOR;
    case CALL_THROUGH_PLT: /* a program never calls its own functions that way */
        return module == callee->module && module->is_program ? FIT_POOR : FIT_POSSIBLE;
    case CALL_INDIRECT:
        return FIT_POSSIBLE;
    default:
        return unwind_rules_at(walk->rules, module, address - 1).kind == ROW_SIGNAL ? FIT_POSSIBLE : FIT_NONE;
    }
}

static enum fit fit_at(const struct unwind_walk *walk, uint64_t slot, const struct function *callee)
{
    uint64_t word;
    return state_read_stack(&walk->state, slot, &word) == STEP_OK ? fit_of(walk, word, callee) : FIT_NONE;
}

static enum step_result step_with_rbp(const struct unwind_walk *walk, const struct unwind_row *row,
                                      uint64_t rbp, struct unwind_state *out)
{
    struct unwind_state state = walk->state;
    state_set(&state, DWARF_RBP, rbp);
    enum step_result result = unwind_step(walk->rules, row, &state);
    if (result == STEP_OK)
        *out = state;
    return result;
}

/* Unwinds a little further. A return address left over from an earlier call leads nowhere, or joins the live
 * frames at a call that does not fit. Returns the number of such calls, or -1 for a dead end. */
static int count_poor_fits_above(const struct unwind_walk *walk, struct unwind_state state)
{
    int poor_fits = 0;
    for (int depth = 0; depth < TRIAL_DEPTH; depth++) {
        const struct code_region *region = address_space_region_at(walk->space, state_code_address(&state));
        if (!region)
            return -1;
        struct function function = function_of(walk, &state);
        struct unwind_row row =
            unwind_rules_at(walk->rules, region->module, state_code_address(&state) - region->bias);
        enum step_result result = unwind_step(walk->rules, &row, &state);
        if (result != STEP_OK)
            return result == STEP_FAILED ? -1 : poor_fits;
        if (!state.after_call || !state.registers[DWARF_RIP])
            break;
        enum fit fit = fit_of(walk, state.registers[DWARF_RIP], &function);
        if (fit == FIT_NONE)
            return -1;
        poor_fits += fit == FIT_POOR;
    }
    return poor_fits;
}

static enum step_result scan_for_rbp(struct unwind_walk *walk, const struct unwind_row *row,
                                     const struct function *function, uint64_t lowest_rbp)
{
    struct unwind_state best = walk->state, caller;
    int best_doubt = -1, trials = 0;
    uint64_t word;
    for (uint64_t rbp = lowest_rbp; state_read_stack(&walk->state, rbp + 8, &word) == STEP_OK;
         rbp += FRAME_ALIGNMENT) {
        enum fit fit = fit_of(walk, word, function);
        int doubt = (int)fit * (TRIAL_DEPTH + 1);
        if (fit == FIT_NONE || (best_doubt >= 0 && doubt >= best_doubt) ||
            (fit != FIT_EXACT && trials++ >= MAX_TRIALS) || step_with_rbp(walk, row, rbp, &caller) != STEP_OK)
            continue;
        int poor_fits = count_poor_fits_above(walk, caller);
        if (poor_fits >= 0 && (best_doubt < 0 || doubt + poor_fits < best_doubt)) {
            best = caller;
            best_doubt = doubt + poor_fits;
            if (fit == FIT_EXACT)
                break;
        }
    }
    if (best_doubt < 0)
        return STEP_FAILED;
    walk->state = best;
    walk->inferred = true;
    return STEP_OK;
}

/* How far below rbp the function's pushes reach. */
static uint64_t pushed_bytes(const struct unwind_row *row)
{
    int lowest = -16;
    for (size_t i = 0; i < SAVED_REGISTER_COUNT; i++)
        lowest = MIN(lowest, row->saved_at[i]);
    return (uint64_t)(-16 - lowest);
}

uint64_t unwind_lowest_rbp(const struct unwind_row *row, uint64_t sp, uint64_t local_bytes)
{
    /* Aligning also accounts for a register that clang pushes only as padding. */
    return (sp + pushed_bytes(row) + local_bytes + FRAME_ALIGNMENT - 1) & -(uint64_t)FRAME_ALIGNMENT;
}

enum step_result unwind_step_without_rbp(struct unwind_walk *walk, const struct unwind_row *row)
{
    struct function function = function_of(walk, &walk->state);
    struct prologue prologue = {0};
    if (function.module)
        prologue = x86_read_prologue(function.module, function.start, function.position, function.end);

    uint64_t rbp = unwind_lowest_rbp(row, walk->state.registers[DWARF_RSP], prologue.local_bytes), word;
    if (state_read_stack(&walk->state, rbp + 8, &word) == STEP_BEYOND_COPY)
        return STEP_BEYOND_COPY;
    if (prologue.sets_rbp && !prologue.frame_varies && fit_at(walk, rbp + 8, &function) != FIT_NONE)
        return step_with_rbp(walk, row, rbp, &walk->state);
    return scan_for_rbp(walk, row, &function, rbp);
}

static void return_through(struct unwind_state *state, uint64_t slot, uint64_t return_address)
{
    state->known &= CALLEE_SAVED_BITS;
    state_set(state, DWARF_RSP, slot + 8);
    state_set(state, DWARF_RIP, return_address);
    state->after_call = true;
}

/* Whether the return address follows a call of the running function, and that has not set rbp since. */
static bool is_called_without_frame(const struct unwind_walk *walk, uint64_t return_address)
{
    uint64_t rip = walk->state.registers[DWARF_RIP], start;
    const struct code_region *region = address_space_region_at(walk->space, rip);
    if (!region || return_address <= region->start || return_address > region->end ||
        x86_call_before(region->module, return_address - region->bias, &start) != CALL_DIRECT)
        return false;
    uint64_t position = rip - region->bias;
    return position - start < BARE_FUNCTION_BYTES &&
           !x86_read_prologue(region->module, start, position, position).sets_rbp;
}

enum step_result unwind_step_from_bare_leaf(struct unwind_walk *walk)
{
    static const struct unwind_row no_rules = {.kind = ROW_NONE};
    static const struct function unknown = {0};
    uint64_t sp = walk->state.registers[DWARF_RSP], word;
    if (state_read_stack(&walk->state, sp, &word) == STEP_OK && is_called_without_frame(walk, word)) {
        return_through(&walk->state, sp, word);
        return STEP_OK;
    }

    struct unwind_state caller = walk->state;
    enum step_result result = unwind_step(walk->rules, &no_rules, &caller);
    if (result == STEP_OK && address_space_region_at(walk->space, state_code_address(&caller))) {
        walk->state = caller;
        return STEP_OK;
    }

    /* rbp leads nowhere, so the function has pushed nothing yet, or only rbp. */
    for (uint64_t slot = sp; slot - sp <= 8; slot += 8) {
        if (state_read_stack(&walk->state, slot, &word) != STEP_OK ||
            fit_of(walk, word, &unknown) == FIT_NONE)
            continue;
        caller = walk->state;
        return_through(&caller, slot, word);
        if (count_poor_fits_above(walk, caller) >= 0) {
            walk->state = caller;
            walk->inferred = true;
            return STEP_OK;
        }
    }
    return result == STEP_OK ? STEP_FAILED : result;
}
