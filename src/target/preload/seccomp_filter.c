#include "target/preload/seccomp_filter.h"

#include <linux/audit.h>
#include <stdint.h>
#include <string.h>

#if defined __x86_64__
#define OWN_ARCHITECTURE AUDIT_ARCH_X86_64
#elif defined __aarch64__
#define OWN_ARCHITECTURE AUDIT_ARCH_AARCH64
#else
#define OWN_ARCHITECTURE 0
#endif

static uint32_t calculate(unsigned operation, uint32_t a, uint32_t b)
{
    switch (operation) {
    case BPF_ADD:
        return a + b;
    case BPF_SUB:
        return a - b;
    case BPF_MUL:
        return a * b;
    case BPF_DIV:
        return a / b;
    case BPF_OR:
        return a | b;
    case BPF_AND:
        return a & b;
    case BPF_XOR:
        return a ^ b;
    case BPF_LSH:
        return a << b % 32;
    case BPF_RSH:
        return a >> b % 32;
    default:
        return -a;
    }
}

static bool holds(unsigned comparison, uint32_t a, uint32_t b)
{
    return comparison == BPF_JEQ   ? a == b
           : comparison == BPF_JGT ? a > b
           : comparison == BPF_JGE ? a >= b
                                   : a & b;
}

/* Runs classic BPF, and returns the filter's action. The kernel has yet to check the program. */
static uint32_t run_filter(const struct sock_fprog *filter, const struct seccomp_data *call)
{
    uint32_t a = 0, x = 0, memory[BPF_MEMWORDS] = {0};
    for (size_t at = 0; at < filter->len; at++) {
        struct sock_filter step = filter->filter[at];
        uint32_t operand = BPF_SRC(step.code) == BPF_X ? x : step.k;
        uint32_t *target = BPF_CLASS(step.code) == BPF_LDX ? &x : &a;
        switch (BPF_CLASS(step.code)) {
        case BPF_LD:
        case BPF_LDX:
            if (BPF_MODE(step.code) != BPF_ABS)
                *target = BPF_MODE(step.code) == BPF_MEM   ? memory[step.k % BPF_MEMWORDS]
                          : BPF_MODE(step.code) == BPF_LEN ? (uint32_t)sizeof *call
                                                           : step.k;
            else if (step.k <= sizeof *call - sizeof a)
                memcpy(target, (const char *)call + step.k, sizeof a);
            break;
        case BPF_ST:
        case BPF_STX:
            memory[step.k % BPF_MEMWORDS] = BPF_CLASS(step.code) == BPF_ST ? a : x;
            break;
        case BPF_ALU:
            if (BPF_OP(step.code) == BPF_DIV && !operand)
                return SECCOMP_RET_KILL;
            a = calculate(BPF_OP(step.code), a, operand);
            break;
        case BPF_JMP:
            at += BPF_OP(step.code) == BPF_JA            ? step.k
                  : holds(BPF_OP(step.code), a, operand) ? step.jt
                                                         : step.jf;
            break;
        case BPF_RET:
            return (BPF_RVAL(step.code) == BPF_A ? a : step.k) & SECCOMP_RET_ACTION_FULL;
        default:
            a = x = BPF_MISCOP(step.code) == BPF_TAX ? a : x;
        }
    }
    return SECCOMP_RET_KILL;
}

bool seccomp_filter_allows(const struct sock_fprog *filter, struct seccomp_data call)
{
    call.arch = OWN_ARCHITECTURE;
    call.instruction_pointer = (uintptr_t)seccomp_filter_allows;
    uint32_t action = run_filter(filter, &call);
    return action == SECCOMP_RET_ALLOW || action == SECCOMP_RET_LOG;
}
