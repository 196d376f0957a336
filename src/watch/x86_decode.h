/* Finds the length and the parts of an x86-64 instruction. */
#ifndef JUDDER_WATCH_X86_DECODE_H
#define JUDDER_WATCH_X86_DECODE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct instruction {
    size_t length;
    unsigned map; /* 0: one-byte opcodes; 1: after 0F; 2: after 0F 38; 3: after 0F 3A */
    uint8_t opcode, modrm, sib;
    bool is_relative; /* a direct jump or call */
    int32_t distance; /* from the instruction's end to its target */
};

/* Fails on an unknown instruction, or one that runs past `available`. */
bool x86_decode(const uint8_t *code, size_t available, struct instruction *out);

#endif
