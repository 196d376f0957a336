/* Wine runs its Unix side on a stack of its own. The dispatcher that switches to it leaves the registers of
 * the Windows side at that stack's top, in a system-call frame. The timers and the recorder both seek it. */
#ifndef JUDDER_WIRE_WINE_FRAME_H
#define JUDDER_WIRE_WINE_FRAME_H

#include <assert.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Its start. These fields lie alike in all versions so far. */
struct wine_frame {
    uint64_t rax, rbx, rcx, rdx, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15;
    uint64_t rip, cs, flags, rsp, ss, rbp;
};

static_assert(offsetof(struct wine_frame, rip) == 0x70 && offsetof(struct wine_frame, rbp) == 0x98,
              "Wine's layout");

enum {
    WINE_FRAME_ALIGNMENT = 64
};

/* A callback's frame may lack these until its first system call. */
static inline bool wine_frame_has_segments(const struct wine_frame *frame)
{
    return (uint16_t)frame->cs == 0x33 && (uint16_t)frame->ss == 0x2b;
}

/* Where the dispatcher took its return address from, and so where a copy of the Windows stack starts. */
static inline uint64_t wine_frame_return_slot(const struct wine_frame *frame)
{
    return frame->rsp - sizeof(uint64_t);
}

enum wine_call {
    WINE_NO_CALL,
    WINE_SYSTEM_CALL, /* `rip` is that of a `ret` in the call's stub */
    WINE_UNIX_CALL,   /* `rip` is a return address */
};

/* Each dispatcher leaves a word of its frame in that slot, which tells whether the two belong together. */
static inline enum wine_call wine_frame_call(const struct wine_frame *frame, uint64_t in_slot)
{
    return !in_slot                  ? WINE_NO_CALL
           : in_slot == frame->rip   ? WINE_UNIX_CALL
           : in_slot == frame->flags ? WINE_SYSTEM_CALL
                                     : WINE_NO_CALL;
}

#endif
