#include "native/unwind/unwind_recovery.h"

#include "native/unwind/unwind_step.h"

enum {
    CALL_ALIGNMENT = 16, /* of rsp, by the ABI */
    SHORT_TRIAL_DEPTH = 8,
    FULL_TRIAL_DEPTH = 2048,
    MAX_TRIALS = 256,
};

enum verdict {
    VERDICT_REFUTED,
    VERDICT_OPEN,
    VERDICT_COMPLETE, /* it leads to the start of the thread */
};

/* The callers that have not been ruled out. */
struct candidates {
    struct unwind_state last;
    enum verdict verdict;
    size_t count;
};

bool unwind_is_fiber_start(struct unwind_rules *rules, const struct module *module, uint64_t return_address)
{
    uint64_t start, end;
    return unwind_rules_at(rules, module, return_address).kind != ROW_NONE &&
           unwind_rules_function_at(rules, module, return_address, &start, &end) && start == return_address;
}

/* NULL where its bounds are unknown. */
static const struct code_function *function_of(const struct unwind_walk *walk,
                                               const struct code_region *region,
                                               const struct unwind_state *state)
{
    return region
               ? call_graph_function_at(walk->graph, region->module, state_code_address(state) - region->bias)
               : NULL;
}

/* Whether a call that returns to an address can be running `callee`. NULL stands for any function. */
static bool may_return_to(const struct unwind_walk *walk, uint64_t return_address,
                          const struct code_function *callee)
{
    const struct code_region *region = address_space_region_at(walk->space, return_address - 1);
    if (!region || region->module->kind != MODULE_ELF)
        return region != NULL;
    uint64_t address = return_address - region->bias;
    const struct call_site *site = call_graph_site(walk->graph, region->module, address);
    const struct code_function *called = site->callee;
    if (site->to.kind != DESTINATION_NONE)
        return !callee || !called || called == callee || call_graph_exits(walk->graph, called)->jumps.count;
    enum row_kind kind = unwind_rules_at(walk->rules, region->module, address - 1).kind;
    return kind == ROW_SIGNAL ||
           (kind == ROW_NONE && unwind_is_fiber_start(walk->rules, region->module, address));
}

static bool follows_direct_call(const struct unwind_walk *walk, uint64_t return_address,
                                const struct code_function *callee)
{
    const struct code_region *region = address_space_region_at(walk->space, return_address - 1);
    return region && region->module == callee->module &&
           call_graph_site(walk->graph, region->module, return_address - region->bias)->callee == callee;
}

/* Unwinds on from a supposed caller. A stale one mostly leads nowhere, or joins the live frames at a call of
 * some other function. */
static enum verdict try_caller(const struct unwind_walk *walk, struct unwind_state state, int max_depth)
{
    for (int depth = 0; depth < max_depth; depth++) {
        const struct code_region *region = address_space_region_at(walk->space, state_code_address(&state));
        if (!region)
            return VERDICT_OPEN;
        uint64_t address = state_code_address(&state) - region->bias;
        const struct code_function *function = function_of(walk, region, &state);
        struct unwind_row row = unwind_rules_at(walk->rules, region->module, address);
        if (row.kind == ROW_NONE && unwind_is_fiber_start(walk->rules, region->module, address + 1))
            return VERDICT_COMPLETE;
        enum step_result result = unwind_step(walk->rules, &row, &state);
        if (result == STEP_OUTERMOST || row.kind == ROW_WINE_DISPATCHER)
            return VERDICT_COMPLETE;
        /* Other rules can fail on a live frame too, for want of a register. */
        bool is_certain =
            row.kind == ROW_FLAT && (row.cfa_register == DWARF_RSP || row.cfa_register == DWARF_RBP);
        if (result != STEP_OK)
            return result == STEP_FAILED && is_certain ? VERDICT_REFUTED : VERDICT_OPEN;
        if (!state.registers[DWARF_RIP]) /* some runtimes end a stack so */
            return VERDICT_OPEN;
        if (state.after_call && !may_return_to(walk, state.registers[DWARF_RIP], function))
            return row.kind == ROW_NONE ? VERDICT_OPEN : VERDICT_REFUTED;
    }
    return VERDICT_OPEN;
}

static void consider(const struct unwind_walk *walk, struct candidates *candidates,
                     const struct unwind_state *caller, int trial_depth)
{
    enum verdict verdict = try_caller(walk, *caller, trial_depth);
    if (verdict != VERDICT_REFUTED)
        *candidates = (struct candidates){*caller, verdict, candidates->count + 1};
}

static enum step_result step_with_rbp(const struct unwind_walk *walk, const struct unwind_row *row,
                                      uint64_t rbp, struct unwind_state *caller)
{
    *caller = walk->state;
    state_set(caller, DWARF_RBP, rbp);
    return unwind_step(walk->rules, row, caller);
}

typedef bool return_test(const struct unwind_walk *, uint64_t return_address,
                         const struct code_function *callee);

static enum step_result scan_for_rbp(struct unwind_walk *walk, const struct unwind_row *row,
                                     const struct code_function *function, struct frame_depth depth,
                                     return_test *fits)
{
    int trial_depth = depth.most == DEPTH_UNBOUNDED ? FULL_TRIAL_DEPTH : SHORT_TRIAL_DEPTH;
    struct candidates candidates = {0};
    uint64_t sp = walk->state.registers[DWARF_RSP];
    size_t trials = 0;
    bool has_seen_all = true;
    for (uint64_t below = unwind_least_depth(row, depth); below <= depth.most && has_seen_all; below += 8) {
        uint64_t word;
        struct unwind_state caller;
        has_seen_all = state_read_stack(&walk->state, sp + below + 8, &word) == STEP_OK;
        if (!has_seen_all || !fits(walk, word, function) ||
            step_with_rbp(walk, row, sp + below, &caller) != STEP_OK || caller.registers[DWARF_RIP] != word ||
            caller.registers[DWARF_RSP] % CALL_ALIGNMENT)
            continue;
        consider(walk, &candidates, &caller, trial_depth);
        if (candidates.count > 1 || ++trials > MAX_TRIALS)
            return STEP_FAILED;
    }
    /* The true caller may lie beyond the copy, unless that holds the start of the thread. */
    if (!has_seen_all && candidates.verdict != VERDICT_COMPLETE)
        return STEP_BEYOND_COPY;
    if (!candidates.count)
        return STEP_FAILED;
    walk->state = candidates.last;
    return STEP_OK;
}

/* Any live call through a pointer further out could have led here too, over stale frames in our own unwritten
 * memory. So without an upper bound, only a function that no pointer leads to has a sure caller. */
static enum step_result step_from_varying_frame(struct unwind_walk *walk, const struct unwind_row *row,
                                                const struct code_function *function,
                                                struct frame_depth depth)
{
    enum step_result result =
        depth.most == DEPTH_UNBOUNDED ? STEP_FAILED : scan_for_rbp(walk, row, function, depth, may_return_to);
    if (result == STEP_FAILED && call_graph_is_only_called_directly(walk->graph, function))
        return scan_for_rbp(walk, row, function, depth, follows_direct_call);
    return result;
}

uint64_t unwind_least_depth(const struct unwind_row *row, struct frame_depth depth)
{
    int64_t least = depth.least;
    for (size_t i = 0; row->kind == ROW_FLAT && i < SAVED_REGISTER_COUNT; i++)
        if (row->saved_at[i] && depth.most == DEPTH_UNBOUNDED)
            least = MAX(least, -((int64_t)row->cfa_offset + row->saved_at[i]));
    return (uint64_t)least;
}

enum step_result unwind_step_without_rbp(struct unwind_walk *walk, const struct unwind_row *row)
{
    uint64_t address = state_code_address(&walk->state);
    const struct code_region *region = address_space_region_at(walk->space, address);
    const struct code_function *function = function_of(walk, region, &walk->state);
    if (!function)
        return STEP_FAILED;
    struct frame_depth depth = call_graph_frame_depth(walk->graph, function, address - region->bias);
    if (depth.least != depth.most)
        return step_from_varying_frame(walk, row, function, depth);

    struct unwind_state caller;
    enum step_result result =
        step_with_rbp(walk, row, walk->state.registers[DWARF_RSP] + depth.least, &caller);
    if (result != STEP_OK)
        return result;
    if (!may_return_to(walk, caller.registers[DWARF_RIP], NULL))
        return STEP_FAILED;
    walk->state = caller;
    return STEP_OK;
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
    uint64_t rip = walk->state.registers[DWARF_RIP];
    const struct code_region *region = address_space_region_at(walk->space, rip);
    if (!region || !region->module->is_x86_64 || return_address <= region->start ||
        return_address > region->end)
        return false;
    struct destination to = call_graph_site(walk->graph, region->module, return_address - region->bias)->to;
    return to.kind == DESTINATION_ADDRESS &&
           call_graph_is_before_frame(walk->graph, region->module, to.value, rip - region->bias);
}

enum step_result unwind_step_from_bare_leaf(struct unwind_walk *walk)
{
    static const struct unwind_row no_rules = {.kind = ROW_NONE};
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
    struct candidates candidates = {0};
    for (uint64_t slot = sp; slot - sp <= 8; slot += 8) {
        if (state_read_stack(&walk->state, slot, &word) != STEP_OK || !may_return_to(walk, word, NULL))
            continue;
        caller = walk->state;
        return_through(&caller, slot, word);
        consider(walk, &candidates, &caller, SHORT_TRIAL_DEPTH);
    }
    if (candidates.count != 1)
        return result == STEP_OK ? STEP_FAILED : result;
    walk->state = candidates.last;
    return STEP_OK;
}
