#include "native/x86/x86_code.h"

enum {
    DIRECT_CALL_BYTES = 5,
    SYSTEM_CALL_BYTES = 2,
    SHORT_JUMP_BYTES = 2,
    MAX_SEARCHED_BYTES = 32 << 20,
};

static struct x86_instruction instruction_before(const struct module *module, uint64_t address, size_t length)
{
    size_t available;
    const uint8_t *code = module_bytes_at(module, address - length, &available);
    struct x86_instruction found = x86_decode(code, MIN(length, available), address - length);
    return found.length == length ? found : (struct x86_instruction){0};
}

static bool is_code(const struct module *module, uint64_t address)
{
    const struct module_segment *segment = module_segment_at(module, address);
    return segment && segment->executable;
}

struct x86_instruction x86_call_before(const struct module *module, uint64_t address)
{
    /* Without prefixes. Those that name their destination go first: their last bytes can read as a call. */
    static const uint8_t lengths[] = {DIRECT_CALL_BYTES, 6, 2, 3, 4, 7};
    for (size_t i = 0; i < COUNT_OF(lengths); i++) {
        struct x86_instruction call = instruction_before(module, address, lengths[i]);
        if (call.action == X86_CALL && (call.operand != X86_DIRECT || is_code(module, call.value)))
            return call;
    }
    return (struct x86_instruction){0};
}

bool x86_system_call_before(const struct module *module, uint64_t address)
{
    return instruction_before(module, address, SYSTEM_CALL_BYTES).action == X86_SYSTEM_CALL;
}

/* Pointers, relocations and symbols hold it in an aligned word. Code that is linked to run at one place, and
 * so not at 0, also holds it in an operand. */
static bool holds_address(const struct module *module, uint64_t start, const uint8_t *bytes, size_t length,
                          uint64_t function)
{
    bool is_fixed = module->segments.items[0].address != 0;
    size_t width = is_fixed && function <= UINT32_MAX ? sizeof(uint32_t) : sizeof function;
    for (const uint8_t *at = bytes; (at = memmem(at, (size_t)(bytes + length - at), &function, width)); at++)
        if (is_fixed || (start + (uint64_t)(at - bytes)) % width == 0)
            return true;
    return false;
}

/* As in a jump or a `lea`, where it counts from the end of the instruction. */
static bool holds_distance(const struct module *module, uint64_t start, const uint8_t *bytes, size_t length,
                           uint64_t function)
{
    uint32_t distance;
    for (size_t end = sizeof distance; end <= length; end++) {
        memcpy(&distance, bytes + end - sizeof distance, sizeof distance);
        if (distance != (uint32_t)(function - start - end))
            continue;
        /* The padding before a function ends in zeros. */
        enum x86_action action = instruction_before(module, start + end, DIRECT_CALL_BYTES).action;
        if (distance ? action != X86_CALL : action == X86_JUMP)
            return true;
    }
    return false;
}

static bool may_refer_to(const struct module *module, const struct module_segment *segment, uint64_t function)
{
    size_t length;
    const uint8_t *bytes = module_bytes_at(module, segment->address, &length);
    if (!bytes || length < segment->file_bytes)
        return segment->file_bytes > 0;
    return holds_address(module, segment->address, bytes, length, function) ||
           (segment->executable && holds_distance(module, segment->address, bytes, length, function));
}

bool x86_is_only_called_directly(const struct module *module, uint64_t function)
{
    for (int distance = INT8_MIN; distance <= INT8_MAX; distance++) {
        struct x86_instruction jump =
            instruction_before(module, function - (uint64_t)distance, SHORT_JUMP_BYTES);
        if (jump.action == X86_JUMP && jump.operand == X86_DIRECT && jump.value == function)
            return false;
    }
    uint64_t searched_bytes = 0;
    array_each (segment, &module->segments)
        searched_bytes += segment->file_bytes;
    if (searched_bytes > MAX_SEARCHED_BYTES)
        return false;
    array_each (segment, &module->segments)
        if (may_refer_to(module, segment, function))
            return false;
    return true;
}
