#include "symbols/certainty.h"

#include "symbols/function_bounds.h"
#include "symbols/x86_decode.h"

enum certainty_verdict certainty_at(struct certainty *certainty, const struct module_reader *reader,
                                    uint64_t address, uint64_t *decider)
{
    uint64_t start, end;
    size_t available;
    const uint8_t *code;
    GElf_Ehdr header;
    if (!gelf_getehdr(reader->elf, &header) || header.e_machine != EM_X86_64 ||
        !function_bounds_search(reader->module, reader->elf, address, &start, &end) ||
        !(code = module_bytes_at(reader->module, start, &available)))
        return CERTAINTY_UNKNOWN;
    if (!map_get(&certainty->numbers, start)) {
        array_push(&certainty->flows, x86_flow_read(code, MIN(end - start, available)));
        map_put(&certainty->numbers, start, (uint32_t)certainty->flows.count);
    }
    const struct flow *flow = &certainty->flows.items[map_get(&certainty->numbers, start) - 1];
    if (address == start || address - start >= flow->length || !flow->deciders[address - start])
        return address == start && flow->only_jumps_on ? CERTAINTY_ALWAYS : CERTAINTY_UNKNOWN;
    size_t offset = flow->deciders[address - start] - 1u;
    *decider = start + offset;
    struct x86_instruction own = x86_decode(code + offset, flow->length - offset, 0);
    if (address - *decider >= own.length)
        return CERTAINTY_DECIDED;
    return own.action == X86_CALL && own.operand >= X86_THROUGH_TABLE ? CERTAINTY_DISPATCH : CERTAINTY_ALWAYS;
}

void certainty_free(struct certainty *certainty)
{
    array_each (flow, &certainty->flows)
        free(flow->deciders);
    array_free(&certainty->flows);
    map_free(&certainty->numbers);
}
