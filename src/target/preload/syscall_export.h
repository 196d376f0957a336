/* Exports syscall() for a library that takes an interest in a few system calls. */
#ifndef JUDDER_TARGET_PRELOAD_SYSCALL_EXPORT_H
#define JUDDER_TARGET_PRELOAD_SYSCALL_EXPORT_H

#define SPELL_NUMBER(number) #number

#ifdef __x86_64__
/* The last argument is on the stack, and a tail call in C writes it back. Where the caller passed none, that
 * word may be a futex which another thread changes. So only the calls that are listed with WRAP_CALL() reach
 * the C function `wrapper`, and all others jump to the pointer `next`. Declare both as used. */
#define WRAP_CALL(number) "cmp $" SPELL_NUMBER(number) ", %rdi\nje 1f\n"
#define WRAP_CALL_WITH_FLAG(number, flag) \
    "cmp $" SPELL_NUMBER(number) ", %rdi\njne 2f\ntest $" SPELL_NUMBER(flag) ", %rsi\njnz 1f\n2:\n"

/* clang-format off */
#define EXPORT_SYSCALL(wrapper, next, calls) \
    __asm__(".pushsection .text\n"           \
            ".globl syscall\n"               \
            ".type syscall, @function\n"     \
            "syscall:\n"                     \
            ".cfi_startproc\n"               \
            "endbr64\n"                      \
            calls                            \
            "cmpq $0, " #next "(%rip)\n"     \
            "je 1f\n"                        \
            "jmp *" #next "(%rip)\n"         \
            "1: jmp " #wrapper "\n"          \
            ".cfi_endproc\n"                 \
            ".size syscall, . - syscall\n"   \
            ".popsection")
/* clang-format on */
#else
#define EXPORT_SYSCALL(wrapper, next, calls)                                                               \
    __attribute__((visibility("default"), alias(#wrapper))) __typeof__(wrapper) export_of_syscall __asm__( \
        "syscall")
#endif

#endif
