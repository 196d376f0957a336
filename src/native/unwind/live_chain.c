#include "native/unwind/live_chain.h"

#include "native/modules/jump_stubs.h"
#include "native/unwind/call_target.h"
#include "native/unwind/tail_call.h"

enum {
    START_UP_CALLS = 3 /* libc's, up to the computed one of main or of a thread's function */
};

typedef ARRAY(struct module_location) location_array;

/* The lowest, since whatever lies above a stack's top is not part of it. */
static const struct stacked_call *find_start_of_thread(const struct stack_window *window)
{
    array_each (call, &window->calls)
        if (call->row.kind == ROW_OUTERMOST && call->first_inner)
            return call;
    return NULL;
}

static const struct stacked_call *find_only_chain_out_of_window(const struct stack_window *window)
{
    const struct stacked_call *found = NULL;
    uint64_t word;
    array_each (call, &window->calls) {
        if (call->target_kind != TARGET_LONG ||
            state_read_stack(&window->memory, call->outer_slot, &word) != STEP_BEYOND_COPY ||
            !call->outer_slot)
            continue;
        if (found)
            return NULL;
        found = call;
    }
    return found;
}

static struct module_location call_location(const struct stacked_call *call)
{
    return (struct module_location){call->return_address - 1, call->site.caller->module->id};
}

static void list_inwards(struct call_graph *graph, const struct stacked_call *call, location_array *chain)
{
    for (size_t depth = 0; call; call = call->inner, depth++) {
        if (!jump_wrapper_is_at(call->site.caller->module, call->return_address - 1))
            array_push(chain, call_location(call));
        /* The last callback may have read the clock, while the live one has left no frame at all. */
        if (call->is_guess && call->target_kind != TARGET_LONG && depth >= START_UP_CALLS)
            return;
        bool shows_entry = call->entry != NULL;
        if (call->entry && (call->inner || call->leaf))
            shows_entry = left_by_tail_call(
                graph, call->entry, call->inner ? call_location(call->inner) : function_location(call->leaf));
        if (shows_entry)
            array_push(chain, function_location(call->entry));
        if (call->leaf)
            array_push(chain, function_location(call->leaf));
    }
}

struct unwind_result live_chain_find(struct call_graph *graph, const struct address_space *space,
                                     uint64_t address, struct stack_copy copy,
                                     struct module_location *locations, size_t capacity)
{
    struct stack_window window = {
        .graph = graph,
        .space = space,
        .memory = {.stack = copy.bytes, .stack_start = address, .stack_bytes = copy.length},
    };
    stack_window_find_calls(&window);
    array_each (call, &window.calls) {
        call_target_follow(&window, call);
        stack_window_link(&window, call);
    }

    const struct stacked_call *start = find_start_of_thread(&window);
    const struct stacked_call *outermost = start ? start : find_only_chain_out_of_window(&window);
    location_array chain = {0};
    if (outermost && outermost->target_kind >= TARGET_BRIEF)
        list_inwards(graph, outermost, &chain);

    struct unwind_result result = {.count = MIN(chain.count, capacity), .status = UNWIND_FAILED};
    if (chain.count)
        result.status = start && chain.count <= capacity ? UNWIND_COMPLETE : UNWIND_CUT;
    for (size_t i = 0; i < result.count; i++)
        locations[i] = chain.items[chain.count - 1 - i];
    array_free(&chain);
    stack_window_free(&window);
    return result;
}
