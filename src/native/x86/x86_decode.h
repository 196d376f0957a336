/* Tells what an x86-64 instruction does to control and to the stack. Only this file knows the decoder. */
#ifndef JUDDER_NATIVE_X86_X86_DECODE_H
#define JUDDER_NATIVE_X86_X86_DECODE_H

#include "base/memory.h"

enum x86_action {
    X86_OTHER,
    X86_CALL,
    X86_JUMP, /* conditional or not */
    X86_RETURN,
    X86_TRAP,
    X86_NOP,
    X86_SYSTEM_CALL,
    X86_SET_EAX,       /* to the constant in `value` */
    X86_PUSH_CONSTANT, /* the one in `value` */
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

enum {
    X86_REGISTERS = 16 /* numbered as in instructions: rax, rcx, rdx, rbx, rsp, rbp, rsi, rdi, r8 and so on */
};

enum x86_load_kind {
    X86_NO_LOAD,
    X86_LOAD_NUMBER,
    X86_LOAD_ADDRESS,  /* one that counts from rip */
    X86_LOAD_REGISTER, /* `value` is its number */
    X86_LOAD_MEMORY,
};

/* The plain ways to fill a register, as before a call. */
struct x86_load {
    enum x86_load_kind kind;
    unsigned target;
    uint64_t value;
};

struct x86_instruction x86_decode_with_load(const uint8_t *code, size_t available, uint64_t address,
                                            struct x86_load *load);

/* -fstack-clash-protection allocates a large frame in a loop, down to the address in r11. */
enum x86_stack_register {
    X86_RSP,
    X86_RBP,
    X86_R11,
    X86_OTHER_REGISTER,
};

enum x86_stack_action {
    X86_STACK_UNTOUCHED,
    X86_STACK_ASSIGN,  /* target = source + amount, where the source may be X86_OTHER_REGISTER: anything */
    X86_STACK_LOWER,   /* the target falls by up to `amount`, or with 0 by any amount */
    X86_STACK_COMPARE, /* rsp with r11 */
};

struct x86_stack_effect {
    enum x86_stack_action action;
    enum x86_stack_register target, source;
    int64_t amount;
};

/* A call has none, since its callee returns. Of `pop %rbp` and `leave` it tells only that rbp is lost. */
struct x86_stack_effect x86_decode_stack_effect(const uint8_t *code, size_t available);

enum x86_base {
    X86_NO_BASE, /* or another register */
    X86_FROM_RIP,
    X86_FROM_RSP,
    X86_FROM_RBP,
};

/* The memory that an instruction names. Copying rsp counts as taking the address that it holds. */
struct x86_reference {
    enum x86_base base;
    int64_t displacement;
    size_t displacement_offset; /* within the instruction */
    size_t bytes;               /* 0: only its address is taken */
    bool is_indexed, is_written;
};

struct x86_reference x86_decode_reference(const uint8_t *code, size_t available);

#endif
