#include "native/unwind/unwinder.h"

#include "native/modules/jump_stubs.h"
#include "native/unwind/live_chain.h"
#include "native/unwind/tail_call.h"
#include "native/unwind/unwind_recovery.h"
#include "native/unwind/unwind_step.h"
#include "native/unwind/windows_step.h"
#include "native/unwind/wine_boundary.h"
#include "native/x86/x86_code.h"

#ifdef __x86_64__
static const bool can_unwind = true;
#else
static const bool can_unwind = false;
#endif

struct unwinder {
    struct unwind_rules rules;
    struct call_graph graph;
    struct unwind_guide guide;
    struct windows_stack windows_stack;
};

struct unwinder *unwinder_new(const struct debug_options *options)
{
    struct unwinder *unwinder = memory_zeroed(1, sizeof *unwinder);
    unwinder->graph.rules = &unwinder->rules;
    if (options)
        unwinder->rules.options = *options;
    return unwinder;
}

void unwinder_free(struct unwinder *unwinder)
{
    if (!unwinder)
        return;
    call_graph_free(&unwinder->graph);
    unwind_rules_free(&unwinder->rules);
    free(unwinder);
}

void unwinder_set_guide(struct unwinder *unwinder, struct unwind_guide guide)
{
    unwinder->guide = guide;
}

void unwinder_set_windows_stack(struct unwinder *unwinder, struct windows_stack stack)
{
    unwinder->windows_stack = stack;
}

/* Names the place where the walk stands, then moves it to the caller. */
static enum step_result visit(struct unwind_walk *walk, const struct unwinder *unwinder,
                              const struct code_region *region, struct module_location *location,
                              bool *is_dispatcher)
{
    struct unwind_state *state = &walk->state;
    const struct unwind_guide *guide = &unwinder->guide;
    struct unwind_row row = {.kind = ROW_NONE};
    *location = (struct module_location){.address = state_code_address(state)};
    if (region) {
        *location = (struct module_location){location->address - region->bias, region->module->id};
        if (can_unwind)
            row = unwind_rules_at(walk->rules, region->module, location->address);
    }
    if (!can_unwind)
        return STEP_BEYOND_COPY;
    if (guide->step && guide->step(guide->context, region, state))
        return STEP_OK;
    if (region && region->module->kind == MODULE_PE)
        return windows_step(walk, region);
    *is_dispatcher = row.kind == ROW_WINE_DISPATCHER;
    if (*is_dispatcher)
        return wine_cross_boundary(walk, (enum wine_call)row.general_index, &unwinder->windows_stack);

    if (row.kind == ROW_SIGNAL) /* the kernel planted this return address: no call precedes it */
        location->address += state->after_call;
    if (row.kind == ROW_NONE && state->after_call && region &&
        unwind_is_fiber_start(walk->rules, region->module, location->address + 1)) {
        location->address++;
        return STEP_OUTERMOST;
    }

    enum step_result result = row.kind == ROW_NONE && !state->after_call
                                  ? unwind_step_from_bare_leaf(walk)
                                  : unwind_step(walk->rules, &row, state);
    if (result == STEP_NEEDS_RBP)
        result = unwind_step_without_rbp(walk, &row);
    if (result != STEP_OK)
        return result;
    /* Some runtimes end a stack with a null return address. After a signal, null is a jump to address 0. */
    return !state->registers[DWARF_RIP] && state->after_call && row.kind != ROW_NONE ? STEP_OUTERMOST
                                                                                     : STEP_OK;
}

static void trim_caches(struct unwinder *unwinder)
{
    unwind_rules_trim(&unwinder->rules);
    call_graph_trim(&unwinder->graph);
}

/* The function that the walk's present frame called, if a tail call has taken it off the stack. */
static const struct code_function *find_tail_caller(const struct unwind_walk *walk,
                                                    const struct code_region *region,
                                                    struct module_location below)
{
    if (!region || !walk->state.after_call || !region->module->is_x86_64)
        return NULL;
    uint64_t return_address = walk->state.registers[DWARF_RIP] - region->bias;
    const struct code_function *called = call_graph_site(walk->graph, region->module, return_address)->callee;
    return left_by_tail_call(walk->graph, called, below) ? called : NULL;
}

/* Code that only passes a call on, and that stacks leave out. */
static bool is_passage(struct call_graph *graph, const struct module *module, uint64_t address)
{
    return call_graph_is_in_gate(graph, module, address) || jump_wrapper_is_at(module, address);
}

/* A thread in a stub is shown where it would be without the jump. */
static const struct code_region *leave_stub(struct unwind_walk *walk, const struct code_region *region)
{
    uint64_t *registers = walk->state.registers;
    struct stub_origin origin = jump_stub_origin(region->module, registers[DWARF_RIP] - region->start);
    if (!origin.address)
        return region;
    registers[DWARF_RIP] = origin.address;
    registers[DWARF_RSP] += origin.pushed_bytes;
    return address_space_region_at(walk->space, origin.address);
}

static struct unwind_result unwind(struct unwinder *unwinder, struct unwind_walk *walk,
                                   struct module_location *locations, size_t capacity)
{
    struct unwind_state *state = &walk->state;
    const struct unwind_guide *guide = &unwinder->guide;
    trim_caches(unwinder);

    const struct code_region *region = address_space_region_at(walk->space, state_code_address(state));
    bool follows_system_call =
        region && region->module->is_x86_64 &&
        x86_system_call_before(region->module, state_code_address(state) - region->bias);
    enum step_result result = STEP_OK;
    size_t count = 0;
    while (result == STEP_OK && count < capacity) {
        uint64_t address = state_code_address(state);
        if (!region || address < region->start || address >= region->end)
            region = address_space_region_at(walk->space, address);
        if (!region && state->after_call) {
            address_space_note_gap(walk->space);
            struct unwind_state caller = *state;
            if (!guide->step || !guide->step(guide->context, NULL, &caller)) {
                result = STEP_FAILED;
                break;
            }
        }
        if (region && !state->after_call)
            region = leave_stub(walk, region);
        const struct code_function *tail_caller =
            count ? find_tail_caller(walk, region, locations[count - 1]) : NULL;
        if (tail_caller && guide->states)
            guide->states[count].known = 0;
        if (tail_caller)
            locations[count++] = function_location(tail_caller);
        if (count == capacity)
            break;
        if (guide->states)
            guide->states[count] = *state;
        /* A handler on an alternate stack interrupted code whose own stack we have no copy of. */
        bool on_other_stack =
            !state->after_call && state->registers[DWARF_RSP] - state->stack_start > state->stack_bytes;
        bool is_dispatcher = false;
        result = visit(walk, unwinder, region, &locations[count++], &is_dispatcher);
        if (result == STEP_OK && region &&
            (is_dispatcher || is_passage(walk->graph, region->module, locations[count - 1].address)))
            count--;
        if (result == STEP_FAILED && on_other_stack)
            result = STEP_BEYOND_COPY;
    }

    enum unwind_status status = UNWIND_FAILED;
    if (result == STEP_OUTERMOST)
        status = UNWIND_COMPLETE;
    else if (result == STEP_OK || result == STEP_BEYOND_COPY)
        status = UNWIND_CUT;
    return (struct unwind_result){count, status, follows_system_call};
}

static void use_copy(struct unwind_state *state, uint64_t address, struct stack_copy copy)
{
    state->stack = copy.bytes;
    state->stack_bytes = copy.length;
    state->stack_start = address;
}

struct unwind_result unwind_running(struct unwinder *unwinder, const struct address_space *space,
                                    const struct user_registers *registers, struct stack_copy stack,
                                    struct module_location *locations, size_t capacity)
{
    const struct user_registers *r = registers;
    struct unwind_walk walk = {
        .rules = &unwinder->rules,
        .graph = &unwinder->graph,
        .space = space,
        .state = {.registers = {r->ax, r->dx, r->cx, r->bx, r->si, r->di, r->bp, r->sp, r->r8, r->r9, r->r10,
                                r->r11, r->r12, r->r13, r->r14, r->r15, r->ip},
                  .known = REGISTER_BIT(DWARF_REGISTER_COUNT) - 1},
    };
    use_copy(&walk.state, r->sp, stack);
    return unwind(unwinder, &walk, locations, capacity);
}

struct unwind_result unwind_blocked(struct unwinder *unwinder, const struct address_space *space, uint64_t sp,
                                    uint64_t ip, struct stack_copy stack, struct module_location *locations,
                                    size_t capacity)
{
    struct unwind_walk walk = {.rules = &unwinder->rules, .graph = &unwinder->graph, .space = space};
    state_set(&walk.state, DWARF_RSP, sp);
    state_set(&walk.state, DWARF_RIP, ip);
    use_copy(&walk.state, sp, stack);
    return unwind(unwinder, &walk, locations, capacity);
}

struct unwind_result unwind_in_kernel(struct unwinder *unwinder, const struct address_space *space,
                                      uint64_t window_address, struct stack_copy window,
                                      struct module_location *locations, size_t capacity)
{
    if (unwinder->windows_stack.length) {
        struct unwind_walk walk = {&unwinder->rules, &unwinder->graph, space, .state.after_call = true};
        state_set(&walk.state, DWARF_RSP, window_address);
        use_copy(&walk.state, window_address, window);
        struct unwind_result result = {.status = UNWIND_FAILED};
        if (wine_cross_boundary(&walk, WINE_NO_CALL, &unwinder->windows_stack) == STEP_OK)
            result = unwind(unwinder, &walk, locations, capacity);
        /* Nothing else says that the call is still going on. */
        result.count = result.status == UNWIND_FAILED ? 0 : result.count;
        return result;
    }
    trim_caches(unwinder);
    return live_chain_find(&unwinder->graph, space, window_address, window, locations, capacity);
}

size_t unwind_restore_tail_calls(struct unwinder *unwinder, struct module_set *modules,
                                 const struct module_location *calls, size_t count,
                                 struct module_location *locations, size_t capacity)
{
    size_t restored = 0;
    trim_caches(unwinder);
    for (size_t level = 0; level < count && restored + 1 < capacity; level++) {
        const struct module *module = module_set_get(modules, calls[level].module);
        if (module && level + 1 < count && is_passage(&unwinder->graph, module, calls[level].address))
            continue;
        const struct code_function *called =
            module && module->is_x86_64
                ? call_graph_site(&unwinder->graph, module, calls[level].address + 1)->callee
                : NULL;
        if (called && left_by_tail_call(&unwinder->graph, called,
                                        restored ? locations[restored - 1] : (struct module_location){0}))
            locations[restored++] = function_location(called);
        locations[restored++] = calls[level];
    }
    return restored;
}
