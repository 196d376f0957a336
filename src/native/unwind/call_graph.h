/* Where calls and jumps lead, read from the code on first use and cached. */
#ifndef JUDDER_NATIVE_UNWIND_CALL_GRAPH_H
#define JUDDER_NATIVE_UNWIND_CALL_GRAPH_H

#include "native/unwind/dynamic_links.h"
#include "native/unwind/function_pieces.h"
#include "native/unwind/unwind_rules.h"
#include "native/x86/x86_frame.h"

enum system_call_kind {
    SYSTEM_CALL_NONE,
    SYSTEM_CALL_BRIEF, /* it returns at once or it waits, so a thread is seldom found running in it */
    SYSTEM_CALL_LONG,
};

struct outward_jump {
    struct destination to;
    bool is_tail_call; /* made with no frame left; any other goes to a piece of the same function */
};

struct function_exits {
    ARRAY(struct outward_jump) jumps;
    ARRAY(struct destination) calls;
    bool makes_tail_call;
    enum system_call_kind system_call; /* by an instruction of its own, or through a gate */
};

/* The code of one call-frame entry: a function, or a piece of one. */
struct code_function {
    const struct module *module;
    uint64_t start, end;

    /* Decoding is slow and most stacks need none of these, so each is read when the graph is asked for it. */
    bool has_exits, has_depths, has_searched_references;
    struct function_exits exits;
    frame_depths depths;
    bool is_only_called_directly;
};

struct call_site {
    struct destination to;              /* DESTINATION_NONE: no call ends here */
    const struct code_function *callee; /* if `to` is an address at which one starts */
    const struct code_function *caller; /* only call_graph_caller_at() fills it in */
};

struct module_graph {
    struct map sites, functions; /* by return address and by start: index + 1 */
    struct map bare_lengths;     /* by start: the offset from which rbp is set */
    struct dynamic_links links;
    bool has_pieces, has_gates;
    struct function_pieces pieces;
    span_array gates;
};

/* With only `rules` set, it is empty. */
struct call_graph {
    struct unwind_rules *rules;
    ARRAY(struct module_graph) modules; /* by id */
    ARRAY(struct call_site) sites;
    ARRAY(struct code_function *) functions;
    struct intern import_names;
};

/* Sites are valid until the next is asked for, and functions until the graph is trimmed. */
struct call_site *call_graph_read_site(struct call_graph *graph, const struct module *module,
                                       uint64_t return_address);

static inline struct call_site *call_graph_site(struct call_graph *graph, const struct module *module,
                                                uint64_t return_address)
{
    uint32_t number = module->id < graph->modules.count
                          ? map_get(&graph->modules.items[module->id].sites, return_address)
                          : 0;
    return number ? &graph->sites.items[number - 1] : call_graph_read_site(graph, module, return_address);
}

/* The site with its caller, or NULL if no call in a known function ends at the address. */
const struct call_site *call_graph_caller_at(struct call_graph *graph, const struct module *module,
                                             uint64_t return_address);

/* NULL where no call-frame entry gives bounds. */
const struct code_function *call_graph_function_at(struct call_graph *graph, const struct module *module,
                                                   uint64_t address);

void call_graph_read_exits(struct call_graph *graph, const struct code_function *function);

static inline const struct function_exits *call_graph_exits(struct call_graph *graph,
                                                            const struct code_function *function)
{
    if (!function->has_exits)
        call_graph_read_exits(graph, function);
    return &function->exits;
}

/* How far rsp is below rbp when the instruction at an address of the function is about to run. */
struct frame_depth call_graph_frame_depth(struct call_graph *graph, const struct code_function *function,
                                          uint64_t address);

bool call_graph_is_only_called_directly(struct call_graph *graph, const struct code_function *function);

/* For code without call-frame entries: whether an address is near a function's start, with rbp not yet set.
 */
bool call_graph_is_before_frame(struct call_graph *graph, const struct module *module, uint64_t start,
                                uint64_t address);

struct destination call_graph_export(struct call_graph *graph, const struct module *module, uint32_t name);
const struct function_pieces *call_graph_pieces(struct call_graph *graph, const struct module *module);

/* See system_call_gates.h. */
bool call_graph_is_in_gate(struct call_graph *graph, const struct module *module, uint64_t address);

/* Empties the cache if it has grown large. */
void call_graph_trim(struct call_graph *graph);
void call_graph_free(struct call_graph *graph);

#endif
