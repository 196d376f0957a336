#include "native/names/unconditional_calls.h"

#include "native/unwind/function_bounds.h"
#include "native/x86/x86_decode.h"

enum call_condition call_condition_at(struct unconditional_calls *unconditional,
                                      const struct module_reader *reader, uint64_t address, uint64_t *decider)
{
    uint64_t start, end;
    size_t available;
    const uint8_t *code;
    GElf_Ehdr header;
    if (!gelf_getehdr(reader->elf, &header) || header.e_machine != EM_X86_64 ||
        !function_bounds_search(reader->module, reader->elf, address, &start, &end) ||
        !(code = module_bytes_at(reader->module, start, &available)))
        return CALL_UNKNOWN;
    if (!map_get(&unconditional->numbers, start)) {
        array_push(&unconditional->flows, x86_flow_read(code, MIN(end - start, available)));
        map_put(&unconditional->numbers, start, (uint32_t)unconditional->flows.count);
    }
    const struct flow *flow = &unconditional->flows.items[map_get(&unconditional->numbers, start) - 1];
    if (address == start || address - start >= flow->length || !flow->deciders[address - start])
        return address == start && flow->only_jumps_on ? CALL_ALWAYS : CALL_UNKNOWN;
    size_t offset = flow->deciders[address - start] - 1u;
    *decider = start + offset;
    struct x86_instruction own = x86_decode(code + offset, flow->length - offset, 0);
    if (address - *decider >= own.length)
        return CALL_DECIDED;
    return own.action == X86_CALL && own.operand >= X86_THROUGH_TABLE ? CALL_DISPATCH : CALL_ALWAYS;
}

void unconditional_calls_free(struct unconditional_calls *unconditional)
{
    array_each (flow, &unconditional->flows)
        free(flow->deciders);
    array_free(&unconditional->flows);
    map_free(&unconditional->numbers);
}
