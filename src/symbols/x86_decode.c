#include "symbols/x86_decode.h"

enum {
    LONGEST_INSTRUCTION_BYTES = 15,
    PADDED_BYTES = 32, /* lets the decoder read on without checks, and compare the length at the end */
};

/* What follows each opcode:
 *   .  nothing        m  ModRM              p  it is a prefix   !  it is invalid
 *   1  one byte       b  ModRM and a byte   2, 3, 4, 8  so many bytes
 *   z  a 16 or 32-bit constant              Z  ModRM and the same
 *   v  a constant as wide as the operand    t, T  ModRM, and for TEST what b or Z has */
static const char one_byte_forms[] = "mmmm1z!!mmmm1z!!"
                                     "mmmm1z!!mmmm1z!!"
                                     "mmmm1zp!mmmm1zp!"
                                     "mmmm1zp!mmmm1zp!"
                                     "pppppppppppppppp"
                                     "................"
                                     "!!!mppppzZ1b...."
                                     "1111111111111111"
                                     "bZ!bmmmmmmmmmmmm"
                                     "..........!....."
                                     "8888....1z......"
                                     "11111111vvvvvvvv"
                                     "bb2.!!bZ3.2..1!."
                                     "mmmm!!!.mmmmmmmm"
                                     "1111111144!1...."
                                     "p.pp..tT......mm";

static const char two_byte_forms[] = "mmmm!.....!.!m.b"
                                     "mmmmmmmmmmmmmmmm"
                                     "mmmm!!!!mmmmmmmm"
                                     "......!.!!!!!!!!"
                                     "mmmmmmmmmmmmmmmm"
                                     "mmmmmmmmmmmmmmmm"
                                     "mmmmmmmmmmmmmmmm"
                                     "bbbbmmm.mmmmmmmm"
                                     "4444444444444444"
                                     "mmmmmmmmmmmmmmmm"
                                     "...mbm!!...mbmmm"
                                     "mmmmmmmmmmbmmmmm"
                                     "mmbmbbbm........"
                                     "mmmmmmmmmmmmmmmm"
                                     "mmmmmmmmmmmmmmmm"
                                     "mmmmmmmmmmmmmmmm";

enum opcode_map {
    MAP_ONE_BYTE,
    MAP_0F,
    MAP_0F38,
    MAP_0F3A,
};

struct encoding {
    const uint8_t *operands; /* just after the opcode */
    unsigned map;
    uint8_t opcode, rex;
    bool is_16_bit, is_untracked;
};

static struct encoding read_opcode(const uint8_t *code)
{
    struct encoding encoding = {0};
    const uint8_t *at = code;
    for (; at < code + LONGEST_INSTRUCTION_BYTES && one_byte_forms[*at] == 'p'; at++) {
        encoding.is_16_bit |= *at == 0x66;
        encoding.is_untracked |= *at == 0x3e;
        encoding.rex = *at >> 4 == 4 ? *at : 0;
    }
    if (*at == 0x0f) {
        encoding.map = at[1] == 0x38 ? MAP_0F38 : at[1] == 0x3a ? MAP_0F3A : MAP_0F;
        at += encoding.map == MAP_0F ? 1 : 2;
    } else if (*at == 0xc5) { /* short VEX */
        encoding.map = MAP_0F;
        at += 2;
    } else if (*at == 0xc4 || *at == 0x62) { /* long VEX, EVEX */
        encoding.map = at[1] & 7;
        at += *at == 0xc4 ? 3 : 4;
    }
    encoding.opcode = *at;
    encoding.operands = at + 1;
    return encoding;
}

static size_t modrm_bytes(const uint8_t *modrm)
{
    unsigned mode = modrm[0] >> 6;
    if (mode == 3)
        return 1;
    bool has_index = (modrm[0] & 7) == 4;
    unsigned base = modrm[has_index] & 7;
    return 1 + has_index + (mode == 1 ? 1 : mode == 2 || base == 5 ? 4 : 0);
}

static int form_of(const struct encoding *encoding)
{
    if (encoding->map > MAP_0F)
        return encoding->map == MAP_0F3A ? 'b' : 'm';
    return (encoding->map == MAP_0F ? two_byte_forms : one_byte_forms)[encoding->opcode];
}

static size_t operand_bytes(const struct encoding *encoding, int form)
{
    bool is_64_bit = encoding->rex & 8, is_test = (encoding->operands[0] >> 3 & 7) < 2;
    size_t constant = encoding->is_16_bit && !is_64_bit ? 2 : 4, modrm = modrm_bytes(encoding->operands);
    switch (form) {
    case '.':
        return 0;
    case 'm':
        return modrm;
    case 'b':
        return modrm + 1;
    case 'z':
        return constant;
    case 'Z':
        return modrm + constant;
    case 'v':
        return is_64_bit ? 8 : constant;
    case 't':
        return modrm + is_test;
    case 'T':
        return modrm + (is_test ? constant : 0);
    default:
        return (size_t)(form - '0');
    }
}

static uint64_t signed32_at(const uint8_t *at)
{
    return (uint64_t)(int32_t)((uint32_t)at[0] | (uint32_t)at[1] << 8 | (uint32_t)at[2] << 16 |
                               (uint32_t)at[3] << 24);
}

/* The group of opcode FF. */
static struct x86_instruction describe_indirect(const struct encoding *encoding, uint64_t next)
{
    const uint8_t *modrm = encoding->operands;
    unsigned operation = modrm[0] >> 3 & 7, addressing = modrm[0] & 0xc7;
    if (operation != 2 && operation != 4)
        return (struct x86_instruction){0};
    struct x86_instruction found = {.action = operation == 2 ? X86_CALL : X86_JUMP, .operand = X86_COMPUTED};
    if (addressing == 5) {
        found.operand = X86_THROUGH_SLOT;
        found.value = next + signed32_at(modrm + 1);
    } else if (encoding->is_untracked || (addressing == 4 && (modrm[1] & 0xc7) == 0xc5)) {
        found.operand = X86_THROUGH_TABLE; /* notrack, or *table(,%index,8) */
    }
    return found;
}

static struct x86_instruction describe(const struct encoding *encoding, uint64_t next)
{
    const uint8_t *operands = encoding->operands;
    uint8_t opcode = encoding->opcode;
    if (encoding->map == MAP_0F && opcode == 0x05)
        return (struct x86_instruction){.action = X86_SYSTEM_CALL};
    if ((encoding->map == MAP_0F && opcode >> 4 == 8) || (encoding->map == MAP_ONE_BYTE && opcode == 0xe9))
        return (struct x86_instruction){
            .action = X86_JUMP, .value = next + signed32_at(operands), .is_conditional = opcode != 0xe9};
    if ((encoding->map == MAP_0F && opcode == 0x0b) ||
        (encoding->map == MAP_ONE_BYTE && (opcode == 0xcc || opcode == 0xf4)))
        return (struct x86_instruction){.action = X86_TRAP};
    if (encoding->map != MAP_ONE_BYTE)
        return (struct x86_instruction){0};

    if (opcode >> 4 == 7 || opcode == 0xeb)
        return (struct x86_instruction){.action = X86_JUMP,
                                        .value = next + (uint64_t)(int8_t)operands[0],
                                        .is_conditional = opcode != 0xeb};
    if (opcode == 0xc3 || opcode == 0xc2)
        return (struct x86_instruction){.action = X86_RETURN};
    if (opcode == 0xe8)
        return (struct x86_instruction){.action = X86_CALL, .value = next + signed32_at(operands)};
    if (opcode == 0xb8 && !encoding->rex)
        return (struct x86_instruction){.action = X86_SET_EAX, .value = signed32_at(operands)};
    if (opcode == 0x31 && operands[0] == 0xc0 && !encoding->rex) /* xor %eax, %eax */
        return (struct x86_instruction){.action = X86_SET_EAX};
    if (opcode == 0x01 && operands[0] >> 6 == 3)
        return (struct x86_instruction){.action = X86_ADD_REGISTERS};
    return opcode == 0xff ? describe_indirect(encoding, next) : (struct x86_instruction){0};
}

struct x86_instruction x86_decode(const uint8_t *code, size_t available, uint64_t address)
{
    uint8_t padded[PADDED_BYTES] = {0};
    available = MIN(available, LONGEST_INSTRUCTION_BYTES);
    memcpy(padded, code, available);

    struct encoding encoding = read_opcode(padded);
    int form = form_of(&encoding);
    if (form == '!' || form == 'p')
        return (struct x86_instruction){0};
    size_t length = (size_t)(encoding.operands - padded) + operand_bytes(&encoding, form);
    if (length > available)
        return (struct x86_instruction){0};
    struct x86_instruction instruction = describe(&encoding, address + length);
    instruction.length = length;
    return instruction;
}
