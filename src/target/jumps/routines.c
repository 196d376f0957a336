#include "target/jumps/routines.h"

#include "target/jumps/asking.h"
#include "target/jumps/kernel.h"
#include "target/jumps/reports.h"
#include "target/jumps/sites.h"

#include <assert.h>

#define HIDDEN __attribute__((visibility("hidden")))

/* What call_saving pushes, from the lowest address up. The stack of its user follows. */
struct saved {
    uintptr_t rbx, r11, r10, r9, r8, rdi, rsi, rdx, rcx, rax, flags;
    uintptr_t stack[];
};

/* The top of a wrapper's frame. The copy of the stack arguments is at its bottom. */
struct wrapping {
    uintptr_t resume;
    uintptr_t way;  /* where the wrapper goes on */
    uintptr_t site; /* later the caller's rbp */
    uintptr_t return_address;
    uintptr_t arguments[];
};

/* Each wrapper's code is preceded by this. */
struct wrapper {
    int32_t frame_bytes, call_offset, return_offset, pass_offset;
};

/* A wrapper takes a multiple of 64 bytes, so that the function finds its stack aligned as it would be. */
static_assert(SMALL_ARGUMENT_BYTES + sizeof(struct wrapping) == 64, "see below");
static_assert(MEDIUM_ARGUMENT_BYTES + sizeof(struct wrapping) == 192, "see below");
static_assert(LARGE_ARGUMENT_BYTES + sizeof(struct wrapping) == 576, "see below");

/* Signal handlers spare the 128 bytes below the stack pointer, so a jump may read its target from there. The
 * unwinder knows a wrapper by the instruction at label 2 (native/modules/jump_stubs.c). */
__asm__(".pushsection .text\n"
        ".macro call_saving function, wrapper\n"
        "    pushfq\n"
        "    .cfi_adjust_cfa_offset 8\n"
        "    .irp name, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11, rbx\n"
        "    push %\\name\n"
        "    .cfi_adjust_cfa_offset 8\n"
        "    .endr\n"
        "    .cfi_rel_offset rbx, 0\n"
        "    mov %rsp, %rbx\n"
        "    .cfi_def_cfa_register rbx\n"
        "    and $-16, %rsp\n"
        "    cld\n"
        "    mov %rbx, %rdi\n"
        "    lea \\wrapper(%rip), %rsi\n"
        "    call \\function\n"
        "    mov %rbx, %rsp\n"
        "    .cfi_def_cfa_register rsp\n"
        "    .irp name, rbx, r11, r10, r9, r8, rdi, rsi, rdx, rcx, rax\n"
        "    pop %\\name\n"
        "    .cfi_adjust_cfa_offset -8\n"
        "    .cfi_restore rbx\n"
        "    .endr\n"
        "    popfq\n"
        "    .cfi_adjust_cfa_offset -8\n"
        ".endm\n"

        ".macro begin_routine name\n"
        "    .globl \\name\n"
        "    .hidden \\name\n"
        "    .type \\name, @function\n"
        "\\name:\n"
        "    .cfi_startproc\n"
        "    .cfi_def_cfa_offset 16\n"
        "    endbr64\n"
        ".endm\n"

        ".macro wrapper name, bytes\n"
        "    .balign 16\n"
        "    .long \\bytes, 1f - \\name, 2f - \\name, 3f - \\name\n"
        "    begin_routine \\name\n"
        "    lea 16 - \\bytes(%rsp), %rsp\n"
        "    .cfi_def_cfa_offset \\bytes\n"
        "    call_saving routines_enter, \\name\n"
        "    notrack jmp *\\bytes - 24(%rsp)\n"
        "1:  mov %rbp, \\bytes - 16(%rsp)\n"
        "    .cfi_offset rbp, -16\n"
        "    lea \\bytes - 16(%rsp), %rbp\n"
        "    notrack call *\\bytes - 32(%rsp)\n"
        "2:  mov \\bytes - 16(%rsp), %rbp\n"
        "    .cfi_restore rbp\n"
        "    lea \\bytes - 8(%rsp), %rsp\n"
        "    .cfi_def_cfa_offset 8\n"
        "    call_saving routines_leave, \\name\n"
        "    ret\n"
        "    .cfi_def_cfa_offset \\bytes\n"
        "3:  lea \\bytes - 8(%rsp), %rsp\n"
        "    .cfi_def_cfa_offset 8\n"
        "    notrack jmp *-24(%rsp)\n"
        "    .cfi_endproc\n"
        "    .size \\name, . - \\name\n"
        ".endm\n"

        "    begin_routine judder_notice_call\n"
        "    call_saving routines_notice, judder_notice_call\n"
        "    lea 8(%rsp), %rsp\n"
        "    .cfi_def_cfa_offset 8\n"
        "    notrack jmp *-8(%rsp)\n"
        "    .cfi_endproc\n"
        "    .size judder_notice_call, . - judder_notice_call\n"

        "    wrapper judder_wrap_small_call, 64\n"
        "    wrapper judder_wrap_medium_call, 192\n"
        "    wrapper judder_wrap_large_call, 576\n"
        ".popsection\n");

extern HIDDEN const char judder_notice_call[], judder_wrap_small_call[], judder_wrap_medium_call[],
    judder_wrap_large_call[];

void routines_list(uint64_t addresses[ROUTINE_COUNT])
{
    addresses[ROUTINE_NOTICE] = (uintptr_t)judder_notice_call;
    addresses[ROUTINE_SMALL_WRAPPER] = (uintptr_t)judder_wrap_small_call;
    addresses[ROUTINE_MEDIUM_WRAPPER] = (uintptr_t)judder_wrap_medium_call;
    addresses[ROUTINE_LARGE_WRAPPER] = (uintptr_t)judder_wrap_large_call;
}

static bool is_on(const struct site *site)
{
    return atomic_load_explicit(&site->state, memory_order_acquire) == SITE_ON && reports_are_wanted();
}

HIDDEN void routines_notice(struct saved *saved)
{
    uintptr_t number = saved->stack[0];
    saved->stack[0] = sites[number].resume;
    if (number == LOADER_SITE)
        asking_about_libraries();
    else if (number == EXEC_SITE)
        asking_before_exec((const char *)saved->rdi, (char *const *)saved->rdx);
    else if (is_on(&sites[number]))
        reports_add(CELL_ENTRY, &saved->stack[1]);
}

/* The size is an upper bound, so on a fiber's stack it may reach beyond the end, where no argument lies. */
static void copy_arguments(uintptr_t *copy, const uintptr_t *arguments, size_t bytes)
{
    for (size_t i = 0; i < bytes / sizeof *copy; i++) {
        uintptr_t address = (uintptr_t)&arguments[i];
        if (address % PAGE_BYTES == 0 && !reports_have_sandbox() && !kernel_can_read(address))
            return;
        copy[i] = arguments[i];
    }
}

HIDDEN void routines_enter(struct saved *saved, const char *code)
{
    const struct wrapper *wrapper = (const struct wrapper *)code - 1;
    struct wrapping *wrapping = (struct wrapping *)((char *)saved->stack + wrapper->frame_bytes) - 1;
    const struct site *site = &sites[wrapping->site];
    /* A loop of tail calls comes back within the same call, and must not make the stack grow. */
    bool wraps = is_on(site) && wrapping->return_address != (uintptr_t)(code + wrapper->return_offset);
    wrapping->resume = site->resume;
    wrapping->way = (uintptr_t)(code + (wraps ? wrapper->call_offset : wrapper->pass_offset));
    if (!wraps)
        return;
    copy_arguments(saved->stack, wrapping->arguments, site->argument_bytes);
    reports_add(CELL_ENTRY, &wrapping->return_address);
}

HIDDEN void routines_leave(struct saved *saved)
{
    reports_add(CELL_EXIT, saved->stack);
}
