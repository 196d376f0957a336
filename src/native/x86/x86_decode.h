/* Decodes x86-64 instructions far enough to know their length and where they send control. */
#ifndef JUDDER_SYMBOLS_X86_DECODE_H
#define JUDDER_SYMBOLS_X86_DECODE_H

#include "base/memory.h"

enum x86_action {
    X86_OTHER,
    X86_CALL,
    X86_JUMP, /* conditional or not */
    X86_RETURN,
    X86_TRAP,
    X86_SYSTEM_CALL,
    X86_SET_EAX,       /* to the constant in `value` */
    X86_ADD_REGISTERS, /* as before a jump through a table of offsets */
};

enum x86_operand {
    X86_DIRECT,       /* `value` is the destination */
    X86_THROUGH_SLOT, /* `value` is the address of a pointer to it */
    X86_THROUGH_TABLE,
    X86_COMPUTED,
};

struct x86_instruction {
    size_t length; /* 0: invalid or cut short */
    enum x86_action action;
    enum x86_operand operand; /* of a call or a jump */
    uint64_t value;
    bool is_conditional;
};

struct x86_instruction x86_decode(const uint8_t *code, size_t available, uint64_t address);

#endif
