#include "symbols/x86_code.h"

enum {
    LONGEST_CALL_BYTES = 7, /* without prefixes */
    DIRECT_CALL_BYTES = 5,
    PROLOGUE_BYTES = 96, /* compilers schedule other work between the pushes */
    MAX_FUNCTION_BYTES = 64 * 1024,
};

struct code {
    const uint8_t *at;
    size_t left;
};

static void advance(struct code *code, size_t bytes)
{
    code->at += bytes;
    code->left -= bytes;
}

static bool take_bytes(struct code *code, const char *bytes, size_t length, size_t operand_bytes)
{
    if (code->left < length + operand_bytes || memcmp(code->at, bytes, length) != 0)
        return false;
    advance(code, length + operand_bytes);
    return true;
}

/* Steps over an instruction that starts with the bytes of a string literal. */
#define take(code, literal, operand_bytes) take_bytes(code, literal, sizeof(literal) - 1, operand_bytes)

static int64_t operand32_before(const uint8_t *end)
{
    return (int32_t)((uint32_t)end[-4] | (uint32_t)end[-3] << 8 | (uint32_t)end[-2] << 16 |
                     (uint32_t)end[-1] << 24);
}

/* The length of FF /2, or 0 if these bytes are something else. */
static size_t indirect_call_bytes(const uint8_t *code, size_t available)
{
    if (code[0] != 0xff || (code[1] >> 3 & 7) != 2)
        return 0;
    unsigned mode = code[1] >> 6, base = code[1] & 7;
    if (mode == 3)
        return 2;
    bool has_index = base == 4;
    if (has_index && available < 3)
        return 0;
    if (has_index)
        base = code[2] & 7;
    size_t displacement = mode == 1 ? 1 : mode == 2 || base == 5 ? 4 : 0;
    return 2 + has_index + displacement;
}

static bool is_plt_stub(struct code code)
{
    take(&code, "\xf3\x0f\x1e\xfa", 0); /* endbr64 */
    take(&code, "\x41\xbb", 4);         /* mold: mov $index, %r11d */
    take(&code, "\xf2", 0);             /* bnd */
    return take(&code, "\xff\x25", 4);  /* jmp *slot(%rip) */
}

enum call_kind x86_call_before(const struct module *module, uint64_t address, uint64_t *target)
{
    const struct module_segment *segment = module_segment_at(module, address - 1);
    if (!segment)
        return CALL_NONE;
    size_t before = MIN(address - segment->address, LONGEST_CALL_BYTES), available;
    const uint8_t *code = module_bytes_at(module, address - before, &available);
    if (!code || available < before)
        return CALL_NONE;
    const uint8_t *end = code + before;

    if (before >= DIRECT_CALL_BYTES && end[-DIRECT_CALL_BYTES] == 0xe8) {
        *target = address + (uint64_t)operand32_before(end);
        const struct module_segment *home = module_segment_at(module, *target);
        struct code callee;
        if (home && home->executable && (callee.at = module_bytes_at(module, *target, &callee.left)))
            return is_plt_stub(callee) ? CALL_THROUGH_PLT : CALL_DIRECT;
    }
    for (size_t length = 2; length <= before; length++)
        if (indirect_call_bytes(end - length, length) == length)
            return CALL_INDIRECT;
    return CALL_NONE;
}

bool x86_system_call_before(const struct module *module, uint64_t address)
{
    struct code code;
    code.at = module_bytes_at(module, address - 2, &code.left);
    return code.at && take(&code, "\x0f\x05", 0);
}

static bool take_allocation(struct code *code, uint64_t *bytes)
{
    int64_t amount;
    struct code rest = *code;
    if (take(&rest, "\x48\x83\xec", 1)) /* sub $imm8, %rsp */
        amount = rest.at[-1] < 0x80 ? rest.at[-1] : 0;
    else if (take(&rest, "\x48\x81\xec", 4)) /* sub $imm32, %rsp */
        amount = operand32_before(rest.at);
    else if (take(&rest, "\x48\x83\xc4\x80", 0)) /* add $-128, %rsp */
        amount = 128;
    else
        return false;
    if (amount <= 0)
        return false;
    *bytes += (uint64_t)amount;
    *code = rest;
    return true;
}

static bool take_probe(struct code *code)
{
    return take(code, "\x48\x83\x0c\x24\x00", 0) || /* gcc: orq $0, (%rsp) */
           take(code, "\x48\xc7\x04\x24", 4);       /* clang: movq $0, (%rsp) */
}

/* -fstack-clash-protection allocates a page at a time, and in a loop down to r11 when there are many. */
static bool take_probing_loop(struct code *code, uint64_t *bytes)
{
    struct code rest = *code;
    int64_t amount;
    if (take(&rest, "\x4c\x8d\x9c\x24", 4)) /* gcc: lea -size(%rsp), %r11 */
        amount = -operand32_before(rest.at);
    else if (take(&rest, "\x49\x89\xe3\x49\x81\xeb", 4)) /* clang: mov %rsp, %r11; sub $size, %r11 */
        amount = operand32_before(rest.at);
    else
        return false;
    uint64_t page = 0;
    if (amount <= 0 || !take_allocation(&rest, &page) || !take_probe(&rest) ||
        !take(&rest, "\x4c\x39\xdc\x75", 1)) /* cmp %r11, %rsp; jne */
        return false;
    *bytes += (uint64_t)amount;
    *code = rest;
    return true;
}

static uint64_t read_local_bytes(struct code code)
{
    uint64_t bytes = 0;
    for (size_t skipped = 0; code.left && skipped < PROLOGUE_BYTES;) {
        if (take_probing_loop(&code, &bytes))
            continue;
        if (!take_allocation(&code, &bytes)) {
            advance(&code, 1);
            skipped++;
        } else if (!take_probe(&code)) {
            break;
        }
    }
    return bytes;
}

static bool moves_rsp_by_unknown_amount(const uint8_t *code, size_t length)
{
    for (size_t i = 0; i + 3 <= length; i++) {
        if ((code[i] & 0xfb) != 0x48) /* REX.W, with or without R */
            continue;
        uint8_t opcode = code[i + 1], operands = code[i + 2];
        bool from_register = (operands & 0xc7) == 0xc4;
        bool restores_from_rbp = code[i] == 0x48 && opcode == 0x89 && operands == 0xec;
        if ((from_register && (opcode == 0x29 || opcode == 0x89) && !restores_from_rbp) || /* sub, mov */
            (operands == 0xe4 && (opcode == 0x83 || opcode == 0x81)))                      /* and */
            return true;
    }
    return false;
}

struct prologue x86_read_prologue(const struct module *module, uint64_t start, uint64_t position,
                                  uint64_t end)
{
    struct prologue prologue = {0};
    size_t available;
    const uint8_t *function = module_bytes_at(module, start, &available);
    if (!function)
        return prologue;
    available = MIN(available, MAX_FUNCTION_BYTES);

    struct code code = {function, MIN(position - start, available)};
    while (code.left && !prologue.sets_rbp) {
        prologue.sets_rbp =
            take(&code, "\x48\x89\xe5", 0) || take(&code, "\x48\x8b\xec", 0); /* mov %rsp, %rbp */
        if (!prologue.sets_rbp)
            advance(&code, 1);
    }
    prologue.local_bytes = read_local_bytes(code);
    prologue.frame_varies = moves_rsp_by_unknown_amount(function, MIN(end - start, available));
    return prologue;
}
