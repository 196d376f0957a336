#include "native/x86/x86_decode.h"

#include <Zydis/Zydis.h>
#include <pthread.h>

struct decoded {
    ZydisDecodedInstruction instruction;
    const ZydisDecodedOperand *operands; /* with the hidden ones; NULL unless asked for */
#ifdef ZYDIS_MAX_OPERAND_COUNT_VISIBLE   /* from Zydis 4 on */
    ZydisDecodedOperand room[ZYDIS_MAX_OPERAND_COUNT];
#endif
};

static ZydisDecoder full_decoder, minimal_decoder;

static void make_decoders(void)
{
#ifdef ZYDIS_MAX_OPERAND_COUNT_VISIBLE
    ZydisDecoderInit(&full_decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
#else
    ZydisDecoderInit(&full_decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_ADDRESS_WIDTH_64);
#endif
    minimal_decoder = full_decoder;
    ZydisDecoderEnableMode(&minimal_decoder, ZYDIS_DECODER_MODE_MINIMAL, ZYAN_TRUE);
}

/* Without operands it is several times as fast, and gives the mnemonic, the length and the raw fields. */
static bool decode(const uint8_t *code, size_t available, bool with_operands, struct decoded *out)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_decoders);
    const ZydisDecoder *decoder = with_operands ? &full_decoder : &minimal_decoder;
#ifdef ZYDIS_MAX_OPERAND_COUNT_VISIBLE
    out->operands = with_operands ? out->room : NULL;
    return ZYAN_SUCCESS(
        with_operands ? ZydisDecoderDecodeFull(decoder, code, available, &out->instruction, out->room)
                      : ZydisDecoderDecodeInstruction(decoder, NULL, code, available, &out->instruction));
#else
    out->operands = with_operands ? out->instruction.operands : NULL;
    return ZYAN_SUCCESS(ZydisDecoderDecodeBuffer(decoder, code, available, &out->instruction));
#endif
}

/* Compilers mark a switch's jump `notrack`, which is the prefix for the segment DS. */
static bool is_untracked(const ZydisDecodedInstruction *instruction)
{
    for (size_t i = 0; i < instruction->raw.prefix_count; i++)
        if (instruction->raw.prefixes[i].value == 0x3e)
            return true;
    return false;
}

static struct x86_instruction describe_indirect(const uint8_t *code, size_t length, enum x86_action action,
                                                uint64_t next)
{
    struct decoded decoded;
    if (!decode(code, length, true, &decoded) ||
        decoded.instruction.meta.branch_type == ZYDIS_BRANCH_TYPE_FAR)
        return (struct x86_instruction){0};
    const ZydisDecodedOperand *to = &decoded.operands[0];
    bool is_memory = to->type == ZYDIS_OPERAND_TYPE_MEMORY;
    if (is_memory && to->mem.base == ZYDIS_REGISTER_RIP)
        return (struct x86_instruction){
            .action = action, .operand = X86_THROUGH_SLOT, .value = next + (uint64_t)to->mem.disp.value};
    bool is_table = is_untracked(&decoded.instruction) ||
                    (is_memory && to->mem.base == ZYDIS_REGISTER_NONE && to->mem.scale == sizeof(uint64_t));
    return (struct x86_instruction){.action = action, .operand = is_table ? X86_THROUGH_TABLE : X86_COMPUTED};
}

static struct x86_instruction describe(const uint8_t *code, const ZydisDecodedInstruction *instruction,
                                       uint64_t next)
{
    enum {
        REGISTER_MODE = 3,
        MOVE_TO_EAX = 0xb8
    };
    ZydisMnemonic mnemonic = instruction->mnemonic;
    if (instruction->raw.imm[0].is_relative)
        return (struct x86_instruction){.action = mnemonic == ZYDIS_MNEMONIC_CALL ? X86_CALL : X86_JUMP,
                                        .value = next + (uint64_t)instruction->raw.imm[0].value.s,
                                        .is_conditional = mnemonic != ZYDIS_MNEMONIC_CALL &&
                                                          mnemonic != ZYDIS_MNEMONIC_JMP};

    bool joins_registers = instruction->raw.modrm.mod == REGISTER_MODE && !instruction->raw.imm[0].size;
    bool is_plain_32_bit = instruction->operand_width == 32 && !instruction->raw.prefix_count;
    switch (mnemonic) {
    case ZYDIS_MNEMONIC_CALL:
        return describe_indirect(code, instruction->length, X86_CALL, next);
    case ZYDIS_MNEMONIC_JMP:
        return describe_indirect(code, instruction->length, X86_JUMP, next);
    case ZYDIS_MNEMONIC_RET:
        return (struct x86_instruction){.action = X86_RETURN};
    case ZYDIS_MNEMONIC_INT3:
    case ZYDIS_MNEMONIC_HLT:
    case ZYDIS_MNEMONIC_UD2:
        return (struct x86_instruction){.action = X86_TRAP};
    case ZYDIS_MNEMONIC_NOP:
        return (struct x86_instruction){.action = X86_NOP};
    case ZYDIS_MNEMONIC_SYSCALL:
        return (struct x86_instruction){.action = X86_SYSTEM_CALL};
    case ZYDIS_MNEMONIC_ADD:
        return (struct x86_instruction){.action = joins_registers ? X86_ADD_REGISTERS : X86_OTHER};
    case ZYDIS_MNEMONIC_MOV:
        if (is_plain_32_bit && instruction->opcode == MOVE_TO_EAX)
            return (struct x86_instruction){.action = X86_SET_EAX,
                                            .value = (uint64_t)(int32_t)instruction->raw.imm[0].value.u};
        break;
    case ZYDIS_MNEMONIC_PUSH:
        if (instruction->raw.imm[0].size)
            return (struct x86_instruction){.action = X86_PUSH_CONSTANT,
                                            .value = instruction->raw.imm[0].value.u};
        break;
    case ZYDIS_MNEMONIC_XOR:
        if (is_plain_32_bit && joins_registers && !instruction->raw.modrm.reg && !instruction->raw.modrm.rm)
            return (struct x86_instruction){.action = X86_SET_EAX};
        break;
    default:
        break;
    }
    return (struct x86_instruction){0};
}

static struct x86_load describe_load(const ZydisDecodedInstruction *instruction, uint64_t next)
{
    enum {
        REGISTER_MODE = 3,
        FROM_RIP = 5,
        MOVE_FROM_REGISTER = 0x89,
        MOVE_TO_REGISTER = 0x8b,
        MOVE_NUMBER = 0xb8, /* plus the register */
    };
    const __typeof__(instruction->raw) *raw = &instruction->raw;
    unsigned reg = raw->modrm.reg + 8u * raw->rex.R, other = raw->modrm.rm + 8u * raw->rex.B;
    bool joins_registers = raw->modrm.mod == REGISTER_MODE;
    if (instruction->mnemonic == ZYDIS_MNEMONIC_LEA)
        return !raw->modrm.mod && raw->modrm.rm == FROM_RIP
                   ? (struct x86_load){X86_LOAD_ADDRESS, reg, next + (uint64_t)raw->disp.value}
                   : (struct x86_load){X86_LOAD_MEMORY, reg, 0};
    if (instruction->mnemonic == ZYDIS_MNEMONIC_XOR && joins_registers && !raw->imm[0].size && reg == other)
        return (struct x86_load){X86_LOAD_NUMBER, reg, 0};
    if (instruction->mnemonic != ZYDIS_MNEMONIC_MOV)
        return (struct x86_load){0};
    if ((instruction->opcode & ~7) == MOVE_NUMBER)
        return (struct x86_load){X86_LOAD_NUMBER, (instruction->opcode & 7u) + 8u * raw->rex.B,
                                 raw->imm[0].value.u};
    if (instruction->opcode == MOVE_TO_REGISTER)
        return (struct x86_load){joins_registers ? X86_LOAD_REGISTER : X86_LOAD_MEMORY, reg, other};
    return instruction->opcode == MOVE_FROM_REGISTER && joins_registers
               ? (struct x86_load){X86_LOAD_REGISTER, other, reg}
               : (struct x86_load){0};
}

struct x86_instruction x86_decode_with_load(const uint8_t *code, size_t available, uint64_t address,
                                            struct x86_load *load)
{
    struct decoded decoded;
    if (!decode(code, available, false, &decoded))
        return (struct x86_instruction){0};
    struct x86_instruction found = describe(code, &decoded.instruction, address + decoded.instruction.length);
    found.length = decoded.instruction.length;
    if (load)
        *load = describe_load(&decoded.instruction, address + found.length);
    return found;
}

struct x86_instruction x86_decode(const uint8_t *code, size_t available, uint64_t address)
{
    return x86_decode_with_load(code, available, address, NULL);
}

static enum x86_stack_register stack_register(ZydisRegister name)
{
    if (name == ZYDIS_REGISTER_RSP)
        return X86_RSP;
    if (name == ZYDIS_REGISTER_RBP)
        return X86_RBP;
    return name == ZYDIS_REGISTER_R11 ? X86_R11 : X86_OTHER_REGISTER;
}

static enum x86_stack_register register_in(const ZydisDecodedOperand *operand)
{
    return operand->type == ZYDIS_OPERAND_TYPE_REGISTER ? stack_register(operand->reg.value)
                                                        : X86_OTHER_REGISTER;
}

/* The first of our registers that is written, wholly or in part. */
static enum x86_stack_register register_written(const struct decoded *decoded)
{
    for (size_t i = 0; i < decoded->instruction.operand_count; i++) {
        const ZydisDecodedOperand *operand = &decoded->operands[i];
        if (operand->type != ZYDIS_OPERAND_TYPE_REGISTER ||
            !(operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
            continue;
        enum x86_stack_register whole =
            stack_register(ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, operand->reg.value));
        if (whole != X86_OTHER_REGISTER)
            return whole;
    }
    return X86_OTHER_REGISTER;
}

static struct x86_stack_effect assignment(enum x86_stack_register target, enum x86_stack_register source,
                                          int64_t amount)
{
    return (struct x86_stack_effect){X86_STACK_ASSIGN, target, source, amount};
}

static struct x86_stack_effect arithmetic_on(enum x86_stack_register target, ZydisMnemonic mnemonic,
                                             const ZydisDecodedOperand *with)
{
    bool is_constant = with->type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
    if (mnemonic == ZYDIS_MNEMONIC_MOV)
        return assignment(target, register_in(with), 0);
    if (mnemonic == ZYDIS_MNEMONIC_LEA && with->mem.index == ZYDIS_REGISTER_NONE)
        return assignment(target, stack_register(with->mem.base), with->mem.disp.value);
    if (mnemonic == ZYDIS_MNEMONIC_ADD && is_constant)
        return assignment(target, target, with->imm.value.s);
    if (mnemonic == ZYDIS_MNEMONIC_SUB && is_constant)
        return assignment(target, target, -with->imm.value.s);
    if (mnemonic == ZYDIS_MNEMONIC_SUB)
        return (struct x86_stack_effect){X86_STACK_LOWER, target, target, 0};
    if (mnemonic == ZYDIS_MNEMONIC_AND && is_constant && with->imm.value.s < 0)
        return (struct x86_stack_effect){X86_STACK_LOWER, target, target, ~with->imm.value.s};
    return assignment(target, X86_OTHER_REGISTER, 0);
}

struct x86_stack_effect x86_decode_stack_effect(const uint8_t *code, size_t available)
{
    struct decoded decoded;
    if (!decode(code, available, true, &decoded))
        return (struct x86_stack_effect){0};
    const ZydisDecodedOperand *operands = decoded.operands;
    ZydisMnemonic mnemonic = decoded.instruction.mnemonic;
    if (mnemonic == ZYDIS_MNEMONIC_CMP && register_in(&operands[0]) == X86_RSP &&
        register_in(&operands[1]) == X86_R11)
        return (struct x86_stack_effect){.action = X86_STACK_COMPARE};
    enum x86_stack_register target = register_written(&decoded);
    if (target == X86_OTHER_REGISTER || mnemonic == ZYDIS_MNEMONIC_CALL)
        return (struct x86_stack_effect){0};

    int64_t width = decoded.instruction.operand_width / 8;
    ZydisInstructionCategory category = decoded.instruction.meta.category;
    if (mnemonic == ZYDIS_MNEMONIC_LEAVE || (category == ZYDIS_CATEGORY_POP && target == X86_RBP))
        return assignment(X86_RBP, X86_OTHER_REGISTER, 0);
    if (category == ZYDIS_CATEGORY_PUSH)
        return assignment(X86_RSP, X86_RSP, -width);
    if (category == ZYDIS_CATEGORY_POP && register_in(&operands[0]) != X86_RSP)
        return assignment(X86_RSP, X86_RSP, width);
    if (register_in(&operands[0]) != target || decoded.instruction.operand_count < 2)
        return assignment(target, X86_OTHER_REGISTER, 0);
    return arithmetic_on(target, mnemonic, &operands[1]);
}

static enum x86_base base_of(ZydisRegister name)
{
    if (name == ZYDIS_REGISTER_RIP || name == ZYDIS_REGISTER_EIP)
        return X86_FROM_RIP;
    if (name == ZYDIS_REGISTER_RSP)
        return X86_FROM_RSP;
    return name == ZYDIS_REGISTER_RBP ? X86_FROM_RBP : X86_NO_BASE;
}

struct x86_reference x86_decode_reference(const uint8_t *code, size_t available)
{
    struct decoded decoded;
    struct x86_reference found = {0};
    if (!decode(code, available, true, &decoded) || decoded.instruction.mnemonic == ZYDIS_MNEMONIC_NOP)
        return found;
    for (size_t i = 0; i < decoded.instruction.operand_count; i++) {
        const ZydisDecodedOperand *operand = &decoded.operands[i];
        bool is_written = operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE;
        if (operand->visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN)
            continue;
        if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY && base_of(operand->mem.base))
            return (struct x86_reference){
                .base = base_of(operand->mem.base),
                .displacement = operand->mem.disp.value,
                .displacement_offset = decoded.instruction.raw.disp.offset,
                .bytes = decoded.instruction.mnemonic == ZYDIS_MNEMONIC_LEA ? 0 : operand->size / 8,
                .is_indexed = operand->mem.index != ZYDIS_REGISTER_NONE,
                .is_written = is_written};
        if (register_in(operand) == X86_RSP && !is_written)
            found.base = X86_FROM_RSP;
    }
    return found;
}
