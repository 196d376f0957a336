/* The second stack of a thread under Wine, and the frames that lead to it. */
#ifndef JUDDER_NATIVE_UNWIND_WINDOWS_STACK_H
#define JUDDER_NATIVE_UNWIND_WINDOWS_STACK_H

#include "native/modules/address_space.h"
#include "wire/wine_frame.h"

/* A copy of the stack that a thread's Windows side runs on. Zeroed, there is none. */
struct windows_stack {
    uint64_t address;
    const void *bytes;
    size_t length;
    bool is_late; /* the thread may have moved on before the copy was made */
};

/* A quick test, which stale frames and some other memory pass too. */
bool wine_frame_is_plausible(const struct address_space *space, const struct wine_frame *frame);

/* The call that the frame and the copy agree on, if any. */
enum wine_call windows_stack_call(const struct windows_stack *stack, const struct wine_frame *frame);

#endif
