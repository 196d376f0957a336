#include "native/names/pe_leaves.h"

#include "native/pe/pe_functions.h"
#include "native/x86/x86_decode.h"

enum {
    MAX_SWEPT_BYTES = 16 << 10,
    FUNCTION_ALIGNMENT = 16,
};

/* A function goes on for as long as one of its branches leads further, and not past padding with traps. */
uint64_t pe_leaf_start(const struct pe_file *pe, uint64_t known, uint64_t address)
{
    const struct pe_section *section = pe_section_at(pe, address);
    uint64_t at = MAX(MAX(known, pe_end_of_entry_before(pe, address)), section ? section->address : address);
    size_t available;
    const uint8_t *code = pe_bytes_from(pe, at, &available);
    uint64_t start = at, reach = 0;
    for (bool has_ended = true; code && address - at <= MAX_SWEPT_BYTES;) {
        struct x86_instruction instruction = x86_decode(code, available, at);
        if (!instruction.length)
            break;
        bool is_padding = instruction.action == X86_TRAP || instruction.action == X86_NOP;
        if (has_ended && !is_padding)
            start = at;
        if (address - at < instruction.length)
            return has_ended && is_padding ? address : start;
        bool is_jump = instruction.action == X86_JUMP, is_final = is_jump && !instruction.is_conditional;
        if (is_jump && instruction.operand == X86_DIRECT &&
            (!is_final || instruction.value % FUNCTION_ALIGNMENT))
            reach = MAX(reach, instruction.value);
        reach = instruction.action == X86_TRAP ? 0 : reach;
        has_ended =
            (has_ended && is_padding) ||
            ((is_final || instruction.action == X86_RETURN || instruction.action == X86_TRAP) && reach <= at);
        at += instruction.length;
        code += instruction.length;
        available -= instruction.length;
    }
    return address;
}
