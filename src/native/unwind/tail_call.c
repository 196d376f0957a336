#include "native/unwind/tail_call.h"

static bool holds(const struct code_function *function, uint64_t address)
{
    return function && address >= function->start && address < function->end;
}

/* This finds .cold pieces even in a stripped file. */
static bool jumps_there_with_frame(struct call_graph *graph, const struct code_function *function,
                                   uint64_t address)
{
    array_each (jump, &call_graph_exits(graph, function)->jumps)
        if (!jump->is_tail_call && jump->to.kind == DESTINATION_ADDRESS &&
            holds(call_graph_function_at(graph, function->module, jump->to.value), address))
            return true;
    return false;
}

bool left_by_tail_call(struct call_graph *graph, const struct code_function *called,
                       struct module_location below)
{
    if (!called)
        return false;
    bool is_same_module = below.module == called->module->id;
    if ((is_same_module && holds(called, below.address)) || !call_graph_exits(graph, called)->makes_tail_call)
        return false;
    const struct function_pieces *pieces = call_graph_pieces(graph, called->module);
    if (map_get(&pieces->thunks, called->start))
        return false;
    return !is_same_module || !(function_pieces_join(pieces, called->start, below.address) ||
                                jumps_there_with_frame(graph, called, below.address));
}
