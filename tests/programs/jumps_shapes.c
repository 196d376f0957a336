/* Calls functions that are hard to write a jump into, or to call anew, and checks each result. */
#include "frame_on_opaque.h"
#include "scenarios.h"

#include <errno.h>
#include <stdarg.h>
#include <stdint.h>
#include <sys/mman.h>
#include <ucontext.h>

enum {
    COUNT = 12,
    PAGE = 4096,
};

long stored = 40;

OPAQUE long twice(long x)
{
    return 2 * x;
}

/* Each of these gives twice its argument. */
__asm__(
    ".pushsection .text\n"
    ".macro function name\n"
    "    .globl \\name\n"
    "    .type \\name, @function\n"
    "\\name: .cfi_startproc\n"
    ".endm\n"
    ".macro end name, alignment=16\n"
    "    .cfi_endproc\n"
    "    .size \\name, . - \\name\n"
    "    .balign \\alignment\n"
    ".endm\n"
    ".balign 16\n"

    "function by_rip; cmpq $40, stored(%rip); jne 1f; add %rdi, %rdi; 1: mov %rdi, %rax; ret; end by_rip\n"
    "function branches; test %edi, %edi; jz 1f; js 1f; add %edi, %edi; 1: mov %edi, %eax; ret\n"
    "end branches\n"
    "function calls_first; push %rbx; .cfi_def_cfa_offset 16; call twice\n"
    "    pop %rbx; .cfi_def_cfa_offset 8; ret; end calls_first\n"
    "function only_jumps; jmp twice; end only_jumps\n"
    "function tiny; lea (%rdi,%rdi), %eax; ret; end tiny\n"
    "function marked; endbr64; mov %rdi, %rax; add %rax, %rax; ret; end marked\n"

    "function cramped; lea (%rdi,%rdi), %eax; ret; end cramped, 1\n"
    "function loops_early; xor %eax, %eax; 1: dec %edi; js 2f; add $2, %eax; jmp 1b; 2: ret\n"
    "end loops_early\n"
    "function shares_code; mov %edi, %eax; 3: add %eax, %eax; nop; ret; end shares_code, 512\n"
    "    .skip 512, 0xcc\n"
    "function enters_late; mov %edi, %eax; jmp 3b; end enters_late\n"

    /* Gives 0 if a call of leaves_all_alone has changed no register, nor the carry flag. */
    "function leaves_all_alone; .skip 5, 0x90; ret; end leaves_all_alone\n"
    "function check_registers\n"
    "    .irp r, rax, rcx, rdx, rsi, r8, r9, r10, r11; mov %rdi, %\\r; .endr\n"
    "    .irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15; movq %rdi, %xmm\\n; .endr\n"
    "    stc; call leaves_all_alone; sbb %rdi, %rax; inc %rax\n"
    "    .irp r, rcx, rdx, rsi, r8, r9, r10, r11; xor %rdi, %\\r; or %\\r, %rax; .endr\n"
    "    .irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n"
    "    movq %xmm\\n, %rcx; xor %rdi, %rcx; or %rcx, %rax\n"
    "    .endr\n"
    "    ret; end check_registers\n"
    ".popsection\n");

typedef long shape(long);
shape by_rip, branches, calls_first, only_jumps, tiny, marked, cramped, loops_early, shares_code, enters_late,
    check_registers;

struct large {
    long words[16];
};

OPAQUE static long ten(long a, long b, long c, long d, long e, long f, long g, long h, long i, long j)
{
    return a + b + c + d + e + f + 10 * g + 100 * h + 1000 * i + 10000 * j;
}

static __typeof__(ten) *volatile some_ten = ten;

/* Nothing in its code shows that it has arguments on the stack. */
OPAQUE static long hands_on(long a, long b, long c, long d, long e, long f, long g, long h, long i, long j)
{
    return some_ten(a, b, c, d, e, f, g, h, i, j);
}

OPAQUE static long by_value(struct large large, int index)
{
    return large.words[index];
}

OPAQUE static long variadic(int count, ...)
{
    va_list list;
    va_start(list, count);
    long sum = 0;
    while (count--)
        sum += va_arg(list, long);
    va_end(list);
    return sum;
}

OPAQUE static void *minds_caller(void)
{
    return __builtin_return_address(0);
}

OPAQUE static void *ends_in_minding(void)
{
    return minds_caller();
}

static shape *volatile some_twice = twice;

/* Its only direct caller has a frame that is larger than what lies above it on the fiber. */
OPAQUE static long on_a_fiber(long x)
{
    return some_twice(x);
}

OPAQUE static void call_from_large_frame(void)
{
    volatile char room[400];
    room[0] = 1;
    room[1] = (char)on_a_fiber(room[0]);
}

static void run_fiber(void)
{
    char *stack = mmap(NULL, 17 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    ucontext_t fiber, own;
    REQUIRE(!mprotect(stack + 16 * PAGE, PAGE, PROT_NONE) && !getcontext(&fiber));
    fiber.uc_stack = (stack_t){.ss_sp = stack, .ss_size = 16 * PAGE};
    fiber.uc_link = &own;
    makecontext(&fiber, (void (*)(void))on_a_fiber, 1, 1);
    REQUIRE(!swapcontext(&own, &fiber));
}

OPAQUE static void call_all(long i)
{
    static shape *const shapes[] = {by_rip, branches, calls_first, only_jumps,  tiny,
                                    marked, cramped,  loops_early, shares_code, enters_late};
    errno = EDOM;
    for (size_t at = 0; at < sizeof shapes / sizeof *shapes; at++)
        REQUIRE(shapes[at](i) == 2 * i);
    REQUIRE(!check_registers(0x123456789 + i) && errno == EDOM);
    REQUIRE(hands_on(i, 0, 0, 0, 0, 0, 1, 2, 3, 4) == i + 43210);
    REQUIRE(by_value((struct large){.words[15] = i}, 15) == i);
    REQUIRE(variadic(9, 1L, 1L, 1L, 1L, 1L, 1L, 1L, 1L, i) == 8 + i);
    REQUIRE((uintptr_t)ends_in_minding() - (uintptr_t)call_all < PAGE);
    (i ? run_fiber : call_from_large_frame)();
}

int main(void)
{
    fputs("started\n", stderr);
    for (long i = 0; i < COUNT; i++)
        call_all(i);
    return 0;
}
