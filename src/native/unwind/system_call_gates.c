#include "native/unwind/system_call_gates.h"

#include "native/names/symbol_table.h"
#include "native/x86/x86_decode.h"

#include <string.h>

enum {
    MAX_DEPTH = 3, /* __syscall_cancel, __internal_syscall_cancel, __syscall_cancel_arch */
    MAX_GATE_BYTES = 512,
};

static uint64_t address_of_read(const struct module *module)
{
    struct symbol_table table = {0};
    symbol_table_add(&table, module_borrow_elf(module));
    module_return_elf(module);
    uint64_t address = 0;
    array_each (symbol, &table.symbols)
        if (symbol->is_function && !strcmp(symbol->name, "__read"))
            address = symbol->address;
    symbol_table_free(&table);
    return address;
}

/* Whether the function leads to a system call whose number it was given. At depth 0 is the wrapper.
 * NOLINTNEXTLINE(misc-no-recursion) */
static bool collect(struct unwind_rules *rules, const struct module *module, uint64_t address, int depth,
                    span_array *gates)
{
    uint64_t start, end;
    if (unwind_rules_at(rules, module, address).kind == ROW_NONE ||
        !unwind_rules_function_at(rules, module, address, &start, &end) || end - start > MAX_GATE_BYTES)
        return false;
    size_t available;
    const uint8_t *code = module_bytes_at(module, start, &available);
    available = code ? MIN(available, end - start) : 0;
    bool is_gate = false, has_own_number = false;
    struct x86_instruction instruction;
    for (size_t at = 0; at < available; at += instruction.length) {
        instruction = x86_decode(code + at, available - at, start + at);
        if (!instruction.length)
            break;
        has_own_number |= instruction.action == X86_SET_EAX;
        if (instruction.action == X86_SYSTEM_CALL && (has_own_number || !depth))
            return false;
        is_gate |= instruction.action == X86_SYSTEM_CALL;
        if (instruction.action == X86_CALL && instruction.operand == X86_DIRECT && depth < MAX_DEPTH)
            is_gate |= collect(rules, module, instruction.value, depth + 1, gates);
    }
    if (is_gate && depth)
        spans_add(gates, start, end, 0);
    return is_gate;
}

span_array system_call_gates_find(struct unwind_rules *rules, const struct module *module)
{
    span_array gates = {0};
    bool has_libc = module->is_static || !strncmp(module->name, "libc.so", strlen("libc.so"));
    uint64_t wrapper =
        has_libc && module->is_x86_64 && module_is_readable(module) ? address_of_read(module) : 0;
    if (wrapper)
        collect(rules, module, wrapper, 0, &gates);
    spans_sort(&gates);
    return gates;
}
