#include "native/unwind/windows_step.h"

#include "native/unwind/unwind_step.h"

/* What lies before a supposed return address, or NULL if that code cannot be read. */
static const struct call_site *site_of(struct unwind_walk *walk, const struct unwind_state *caller)
{
    const struct code_region *region = address_space_region_at(walk->space, state_code_address(caller));
    if (!region || !region->module->is_x86_64 ||
        (region->module->kind == MODULE_PE && unwind_rules_is_encrypted(walk->rules, region->module)))
        return NULL;
    return call_graph_site(walk->graph, region->module, caller->registers[DWARF_RIP] - region->bias);
}

/* A function without an entry promises to leave rsp alone. But assembly breaks that promise, as MinGW's stack
 * probe does. */
enum step_result windows_step_from_leaf(struct unwind_walk *walk)
{
    struct unwind_state caller = walk->state;
    enum step_result result = unwind_step(walk->rules, &FRAMELESS_ROW, &caller);
    if (result != STEP_OK)
        return result;
    const struct call_site *site = site_of(walk, &caller);
    if (!site || site->to.kind == DESTINATION_NONE)
        return STEP_FAILED;
    walk->state = caller;
    return STEP_OK;
}

/* In a late copy, the frames of newer calls may lie over those of the one that was sampled. */
static bool is_borne_out(struct unwind_walk *walk, const struct unwind_state *caller,
                         const struct module *module, uint64_t address)
{
    const struct call_site *site = site_of(walk, caller);
    if (!site)
        return true;
    const struct code_function *called = site->callee;
    return site->to.kind != DESTINATION_NONE &&
           (!walk->has_late_copy || !called ||
            called == call_graph_function_at(walk->graph, module, address) ||
            call_graph_exits(walk->graph, called)->jumps.count);
}

enum step_result windows_step(struct unwind_walk *walk, const struct code_region *region)
{
    struct unwind_state caller = walk->state;
    uint64_t address = state_code_address(&caller) - region->bias;
    struct unwind_row row = caller.after_call
                                ? unwind_rules_at(walk->rules, region->module, address)
                                : unwind_rules_at_instruction(walk->rules, region->module, address);
    if (row.kind == ROW_NONE)
        return caller.after_call ? STEP_FAILED : windows_step_from_leaf(walk);
    enum step_result result = unwind_step(walk->rules, &row, &caller);
    if (result != STEP_OK)
        return result;
    if (!caller.registers[DWARF_RIP] && caller.after_call) /* the start of a fiber */
        return region->module->is_system && !walk->has_late_copy ? STEP_OUTERMOST : STEP_FAILED;
    if (caller.after_call && !is_borne_out(walk, &caller, region->module, address))
        return STEP_FAILED;
    walk->state = caller;
    return STEP_OK;
}
