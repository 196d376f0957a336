#include "native/unwind/stack_window.h"

#include "native/unwind/unwind_recovery.h"
#include "native/unwind/unwind_step.h"

/* Such a call stands for a system call instruction, which leaves nothing on the stack. */
static bool is_into_gate(struct call_graph *graph, const struct call_site *site)
{
    return site->callee && call_graph_is_in_gate(graph, site->callee->module, site->callee->start);
}

void stack_window_find_calls(struct stack_window *window)
{
    const uint64_t user_space_end = UINT64_C(1) << 56;
    size_t region_count;
    const struct code_region *regions = address_space_regions(window->space, &region_count);
    uint64_t word, first_slot = (window->memory.stack_start + 7) & -UINT64_C(8);
    for (uint64_t slot = first_slot;
         region_count && state_read_stack(&window->memory, slot, &word) == STEP_OK; slot += 8) {
        if (word <= regions[0].start || word >= user_space_end)
            continue;
        const struct code_region *region = address_space_region_at(window->space, word - 1);
        if (!region || !region->module->is_x86_64)
            continue;
        uint64_t address = word - region->bias;
        const struct call_site *site = call_graph_caller_at(window->graph, region->module, address);
        if (!site || is_into_gate(window->graph, site))
            continue;
        struct unwind_row row = unwind_rules_at(window->graph->rules, region->module, address - 1);
        struct stacked_call call = {.slot = slot,
                                    .return_address = address,
                                    .site = *site,
                                    .row = row,
                                    .depth = {0, DEPTH_UNBOUNDED}};
        if (row.kind == ROW_FLAT && row.cfa_register == DWARF_RBP)
            call.depth = call_graph_frame_depth(window->graph, site->caller, address - 1);
        array_push(&window->calls, call);
    }
}

static int compare_slot(const void *slot, const void *call)
{
    return COMPARE(*(const uint64_t *)slot, ((const struct stacked_call *)call)->slot);
}

static struct stacked_call *call_at(const struct stack_window *window, uint64_t slot)
{
    return bsearch(&slot, window->calls.items, window->calls.count, sizeof *window->calls.items,
                   compare_slot);
}

static enum step_result step_out(const struct stack_window *window, const struct stacked_call *call,
                                 struct unwind_state *state)
{
    *state = window->memory;
    state->after_call = true;
    state_set(state, DWARF_RSP, call->slot + 8);
    if (call->knows_rbp)
        state_set(state, DWARF_RBP, call->rbp);
    return unwind_step(window->graph->rules, &call->row, state);
}

static void inherit_rbp(const struct stack_window *window, struct stacked_call *call)
{
    if (!call->inner)
        return;
    struct stacked_call inner = *call->inner;
    if (inner.row.kind == ROW_FLAT && inner.row.cfa_register == DWARF_RBP) {
        inner.knows_rbp = true;
        inner.rbp = call->slot + 8 - (uint64_t)inner.row.cfa_offset;
    }
    struct unwind_state state;
    call->knows_rbp = step_out(window, &inner, &state) == STEP_OK && state_knows(&state, DWARF_RBP);
    call->rbp = state.registers[DWARF_RBP];
}

/* Leaves `outer_slot` 0 where the stack contradicts the code. */
static void find_outer_slot(const struct stack_window *window, struct stacked_call *call)
{
    const struct unwind_row *row = &call->row;
    if (row->kind == ROW_FLAT && row->cfa_register == DWARF_RSP) {
        call->outer_slot = call->slot + (uint64_t)row->cfa_offset;
        return;
    }
    uint64_t lowest = call->slot + 16;
    if (row->kind == ROW_FLAT)
        lowest = call->slot + unwind_least_depth(row, call->depth) + (uint64_t)row->cfa_offset;
    bool is_bounded = call->depth.most != DEPTH_UNBOUNDED;

    struct unwind_state state;
    enum step_result result = step_out(window, call, &state);
    if (result == STEP_OK) {
        uint64_t slot = state.registers[DWARF_RSP] - 8;
        call->outer_slot = !is_bounded || slot - lowest <= call->depth.most - call->depth.least ? slot : 0;
    } else if (result == STEP_BEYOND_COPY && !is_bounded) {
        call->outer_slot = call->rbp + 8;
    } else if (result != STEP_FAILED) {
        call->outer_slot = lowest;
        call->is_loose = call->depth.least != call->depth.most;
    }
}

void stack_window_link(struct stack_window *window, struct stacked_call *call)
{
    if (call->row.kind != ROW_FLAT && call->row.kind != ROW_GENERAL)
        return;
    inherit_rbp(window, call);
    find_outer_slot(window, call);
    struct stacked_call *outer = call->outer_slot > call->slot ? call_at(window, call->outer_slot) : NULL;
    if (call->is_loose) {
        array_push(&window->loose_calls, call);
    } else if (outer) {
        call->next_sibling = outer->first_inner;
        outer->first_inner = call;
    }
}

void stack_window_free(struct stack_window *window)
{
    array_free(&window->calls);
    array_free(&window->loose_calls);
}
