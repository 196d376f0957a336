#include "record/sources/function_watch/watcher/code.h"

enum {
    CALL_OPCODE = 0xe8,
    JUMP_OPCODE = 0xe9,
    ESCAPE_OPCODE = 0x0f,
    CONDITIONAL_JUMP_OPCODES = 0x80,
};

struct call_graph *code_graph(void)
{
    static struct unwind_rules rules;
    static struct call_graph graph = {.rules = &rules};
    return &graph;
}

bool code_walk_next(struct code_walk *walk)
{
    walk->previous = walk->instruction;
    walk->address = walk->bytes ? walk->address + walk->instruction.length : walk->span.start;
    if (walk->address >= walk->span.end)
        return false;
    size_t available = 0;
    walk->bytes = module_bytes_at(walk->module, walk->address, &available);
    if (walk->bytes)
        walk->instruction =
            x86_decode(walk->bytes, MIN(available, walk->span.end - walk->address), walk->address);
    walk->has_failed = !walk->bytes || !walk->instruction.length;
    return !walk->has_failed;
}

bool code_walk_is_at_switch(const struct code_walk *walk)
{
    return walk->instruction.operand != X86_DIRECT && walk->instruction.operand != X86_THROUGH_SLOT &&
           walk->previous.action == X86_ADD_REGISTERS;
}

struct code_span code_span_at(const struct module_reader *reader, uint64_t address)
{
    const struct code_function *function = call_graph_function_at(code_graph(), reader->module, address);
    if (function)
        return (struct code_span){function->start, function->end};
    array_each (symbol, &reader->symbols.symbols)
        if (symbol->is_function && !symbol->size_is_guessed && address - symbol->address < symbol->size)
            return (struct code_span){symbol->address, symbol->address + symbol->size};
    return (struct code_span){0};
}

void code_spans_add(code_spans *spans, struct code_span span)
{
    array_each (known, spans)
        if (known->start == span.start)
            return;
    if (span.end)
        array_push(spans, span);
}

bool code_next_far_branch(const struct module *module, struct code_span to, uint64_t *place, bool *is_call)
{
    array_each (segment, &module->segments) {
        size_t length = 0;
        const uint8_t *code = segment->executable ? module_bytes_at(module, segment->address, &length) : NULL;
        size_t at = *place < segment->address ? 0 : *place - segment->address + 1;
        for (int32_t offset; code && at + 1 + sizeof offset <= length; at++) {
            memcpy(&offset, code + at + 1, sizeof offset);
            uint64_t target = segment->address + at + 1 + sizeof offset + (uint64_t)offset;
            if (target - to.start >= to.end - to.start)
                continue;
            *is_call = code[at] == CALL_OPCODE;
            *place = segment->address + at;
            if (*is_call || code[at] == JUMP_OPCODE ||
                (at && code[at - 1] == ESCAPE_OPCODE && (code[at] & 0xf0) == CONDITIONAL_JUMP_OPCODES))
                return true;
        }
    }
    return false;
}
