#include "native/unwind/call_graph.h"

#include "native/unwind/system_call_gates.h"
#include "native/x86/x86_code.h"

enum {
    MAX_CACHED_SITES = 1 << 19,
    MAX_FUNCTION_BYTES = 1 << 20,
    BARE_FUNCTION_BYTES = 4096,
    UNKNOWN_NUMBER = -1,
};

static struct module_graph *graph_of(struct call_graph *graph, const struct module *module)
{
    array_extend(&graph->modules, (size_t)module->id + 1);
    return &graph->modules.items[module->id];
}

static struct destination destination_of(struct call_graph *graph, const struct module *module,
                                         const struct x86_instruction *instruction)
{
    struct dynamic_links *links = &graph_of(graph, module)->links;
    if (instruction->operand == X86_DIRECT)
        return dynamic_links_follow(links, module, &graph->import_names, instruction->value);
    if (instruction->operand == X86_THROUGH_SLOT)
        return dynamic_links_slot(links, module, &graph->import_names, instruction->value);
    return (struct destination){.kind = DESTINATION_COMPUTED};
}

static enum system_call_kind kind_of_system_call(int64_t number)
{
    /* x86-64's numbers, whatever this is built for. */
    static const uint16_t brief[] = {
        7,  23,  232, 270, 271, 281, /* poll, select, epoll_wait, pselect6, ppoll, epoll_pwait */
        24, 35,  202, 230,           /* sched_yield, nanosleep, futex, clock_nanosleep */
        96, 98,  201, 228, 229,      /* gettimeofday, getrusage, time, clock_gettime, clock_getres */
        13, 14,  39,  186,           /* rt_sigaction, rt_sigprocmask, getpid, gettid */
        60, 273, 334,                /* exit, set_robust_list, rseq */
    };
    for (size_t i = 0; i < COUNT_OF(brief); i++)
        if (number == brief[i])
            return SYSTEM_CALL_BRIEF;
    return SYSTEM_CALL_LONG;
}

static void add_jump(struct call_graph *graph, struct code_function *function, uint64_t address,
                     const struct x86_instruction *jump)
{
    if (jump->operand == X86_DIRECT && jump->value >= function->start && jump->value < function->end)
        return;
    struct unwind_row row = unwind_rules_at_instruction(graph->rules, function->module, address);
    bool has_no_frame = row.kind == ROW_FLAT && row.cfa_register == DWARF_RSP && row.cfa_offset == 8;
    if (!has_no_frame && jump->operand != X86_DIRECT)
        return;
    struct outward_jump found = {destination_of(graph, function->module, jump), has_no_frame};
    /* An interpreter's loop and its cold piece exchange hundreds of jumps, which count as one. */
    uint64_t start, end;
    if (found.to.kind == DESTINATION_ADDRESS &&
        unwind_rules_function_at(graph->rules, function->module, found.to.value, &start, &end))
        found.to.value = start;
    array_each (known, &function->exits.jumps)
        if (known->to.kind == found.to.kind && known->to.value == found.to.value &&
            known->is_tail_call == found.is_tail_call)
            return;
    array_push(&function->exits.jumps, found);
    function->exits.makes_tail_call |= found.is_tail_call;
}

static void read_exits(struct call_graph *graph, struct code_function *function)
{
    size_t available;
    const uint8_t *code = module_bytes_at(function->module, function->start, &available);
    available = MIN(available, MIN(function->end - function->start, MAX_FUNCTION_BYTES));
    int64_t eax = UNKNOWN_NUMBER, pushed = UNKNOWN_NUMBER;
    struct x86_instruction previous = {0};
    for (size_t at = 0; at < available; at += previous.length) {
        struct x86_instruction instruction = x86_decode(code + at, available - at, function->start + at);
        if (!instruction.length)
            break;
        bool is_switch = instruction.operand == X86_THROUGH_TABLE ||
                         (instruction.operand == X86_COMPUTED && previous.action == X86_ADD_REGISTERS);
        if (instruction.action == X86_JUMP && !is_switch) {
            add_jump(graph, function, function->start + at, &instruction);
        } else if (instruction.action == X86_CALL) {
            struct destination to = destination_of(graph, function->module, &instruction);
            /* A gate takes the call's number as its seventh argument, the first on the stack. */
            if (to.kind == DESTINATION_ADDRESS && call_graph_is_in_gate(graph, function->module, to.value))
                function->exits.system_call = MAX(function->exits.system_call, kind_of_system_call(pushed));
            else
                array_push(&function->exits.calls, to);
            eax = pushed = UNKNOWN_NUMBER;
        } else if (instruction.action == X86_SYSTEM_CALL) {
            function->exits.system_call = MAX(function->exits.system_call, kind_of_system_call(eax));
        } else if (instruction.action == X86_SET_EAX) {
            eax = (int64_t)instruction.value;
        } else if (instruction.action == X86_PUSH_CONSTANT) {
            pushed = (int64_t)instruction.value;
        }
        previous = instruction;
    }
}

const struct code_function *call_graph_function_at(struct call_graph *graph, const struct module *module,
                                                   uint64_t address)
{
    uint32_t number = map_get(&graph_of(graph, module)->functions, address);
    if (number)
        return graph->functions.items[number - 1];
    uint64_t start, end;
    /* Asking for the rules first brings in .debug_frame, where the bounds may be. */
    if (unwind_rules_at(graph->rules, module, address).kind == ROW_NONE ||
        !unwind_rules_function_at(graph->rules, module, address, &start, &end))
        return NULL;
    number = map_get(&graph_of(graph, module)->functions, start);
    if (number)
        return graph->functions.items[number - 1];

    struct code_function *function = memory_zeroed(1, sizeof *function);
    *function = (struct code_function){.module = module, .start = start, .end = end};
    array_push(&graph->functions, function);
    map_put(&graph_of(graph, module)->functions, start, (uint32_t)graph->functions.count);
    return function;
}

static struct destination read_call(struct call_graph *graph, const struct module *module,
                                    uint64_t return_address)
{
    struct x86_instruction call =
        module->is_x86_64 ? x86_call_before(module, return_address) : (struct x86_instruction){0};
    return call.length ? destination_of(graph, module, &call)
                       : (struct destination){.kind = DESTINATION_NONE};
}

struct call_site *call_graph_read_site(struct call_graph *graph, const struct module *module,
                                       uint64_t return_address)
{
    struct call_site site = {.to = read_call(graph, module, return_address)};
    if (site.to.kind == DESTINATION_ADDRESS) {
        const struct code_function *callee = call_graph_function_at(graph, module, site.to.value);
        site.callee = callee && callee->start == site.to.value ? callee : NULL;
    }
    array_push(&graph->sites, site);
    map_put(&graph_of(graph, module)->sites, return_address, (uint32_t)graph->sites.count);
    return array_last(&graph->sites);
}

const struct call_site *call_graph_caller_at(struct call_graph *graph, const struct module *module,
                                             uint64_t return_address)
{
    struct call_site *site = call_graph_site(graph, module, return_address);
    if (site->to.kind != DESTINATION_NONE && !site->caller)
        site->caller = call_graph_function_at(graph, module, return_address - 1);
    return site->caller ? site : NULL;
}

static struct code_function *own_function(struct call_graph *graph, const struct code_function *function)
{
    return graph->functions
        .items[map_get(&graph_of(graph, function->module)->functions, function->start) - 1];
}

void call_graph_read_exits(struct call_graph *graph, const struct code_function *function)
{
    struct code_function *own = own_function(graph, function);
    read_exits(graph, own);
    own->has_exits = true;
}

struct frame_depth call_graph_frame_depth(struct call_graph *graph, const struct code_function *function,
                                          uint64_t address)
{
    if (!function->has_depths) {
        size_t available;
        const uint8_t *code = module_bytes_at(function->module, function->start, &available);
        struct code_function *own = own_function(graph, function);
        own->depths = x86_frame_read(code, MIN(available, function->end - function->start));
        own->has_depths = true;
    }
    return frame_depth_at(&function->depths, address - function->start);
}

bool call_graph_is_only_called_directly(struct call_graph *graph, const struct code_function *function)
{
    if (!function->has_searched_references) {
        struct code_function *own = own_function(graph, function);
        own->is_only_called_directly = x86_is_only_called_directly(function->module, function->start);
        own->has_searched_references = true;
    }
    return function->is_only_called_directly;
}

bool call_graph_is_before_frame(struct call_graph *graph, const struct module *module, uint64_t start,
                                uint64_t address)
{
    if (address - start >= BARE_FUNCTION_BYTES)
        return false;
    struct map *lengths = &graph_of(graph, module)->bare_lengths;
    if (!map_get(lengths, start)) {
        size_t available;
        const uint8_t *code = module_bytes_at(module, start, &available);
        size_t end = x86_frame_set_up_end(code, MIN(available, BARE_FUNCTION_BYTES));
        map_put(lengths, start, (uint32_t)MIN(end, BARE_FUNCTION_BYTES));
    }
    return address - start < map_get(lengths, start);
}

struct destination call_graph_export(struct call_graph *graph, const struct module *module, uint32_t name)
{
    return dynamic_links_export(&graph_of(graph, module)->links, module, &graph->import_names, name);
}

const struct function_pieces *call_graph_pieces(struct call_graph *graph, const struct module *module)
{
    struct module_graph *entry = graph_of(graph, module);
    if (!entry->has_pieces)
        entry->pieces = function_pieces_read(module, &graph->rules->options);
    entry->has_pieces = true;
    return &entry->pieces;
}

bool call_graph_is_in_gate(struct call_graph *graph, const struct module *module, uint64_t address)
{
    struct module_graph *entry = graph_of(graph, module);
    if (!entry->has_gates)
        entry->gates = system_call_gates_find(graph->rules, module);
    entry->has_gates = true;
    return entry->gates.count && spans_find(&entry->gates, address);
}

static void forget_code(struct call_graph *graph)
{
    array_each (module, &graph->modules) {
        map_free(&module->sites);
        map_free(&module->functions);
        map_free(&module->bare_lengths);
    }
    array_each (function, &graph->functions) {
        array_free(&(*function)->exits.jumps);
        array_free(&(*function)->exits.calls);
        array_free(&(*function)->depths);
        free(*function);
    }
    array_free(&graph->functions);
    array_free(&graph->sites);
}

void call_graph_trim(struct call_graph *graph)
{
    if (graph->sites.count > MAX_CACHED_SITES)
        forget_code(graph);
}

void call_graph_free(struct call_graph *graph)
{
    forget_code(graph);
    array_each (module, &graph->modules) {
        dynamic_links_free(&module->links);
        function_pieces_free(&module->pieces);
        array_free(&module->gates);
    }
    array_free(&graph->modules);
    intern_free(&graph->import_names);
}
