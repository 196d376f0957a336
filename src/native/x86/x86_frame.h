/* Tells how far rsp lies below rbp in a function that keeps a frame pointer, by following its code. */
#ifndef JUDDER_NATIVE_X86_X86_FRAME_H
#define JUDDER_NATIVE_X86_X86_FRAME_H

#include "base/memory.h"

#define DEPTH_UNBOUNDED UINT32_MAX

/* Bounds on rbp - rsp, in bytes. Realignment sets them apart, and alloca leaves no upper one. */
struct frame_depth {
    uint32_t least, most;
};

struct depth_change {
    uint32_t offset;
    struct frame_depth depth;
};

typedef ARRAY(struct depth_change) frame_depths;

frame_depths x86_frame_read(const uint8_t *code, size_t length);

/* Just before the instruction at an offset runs. Where nothing is known, it is from 0 to unbounded. */
struct frame_depth frame_depth_at(const frame_depths *depths, uint64_t offset);

/* The offset after the first instruction that makes rbp a frame pointer, or SIZE_MAX. */
size_t x86_frame_set_up_end(const uint8_t *code, size_t length);

#endif
