#include "target/graphics/present.h"

#include "target/graphics/turns.h"
#include "target/probe/table.h"
#include "wire/events.h"

#include <errno.h>

/* A stack address, not a count: a call left by longjmp() or an exception must not hide all later ones. */
static _Thread_local uintptr_t outermost_frame;
static _Thread_local struct turns turns;

bool present_begin(void)
{
    uintptr_t frame = (uintptr_t)__builtin_frame_address(0);
    if (frame < outermost_frame)
        return false;
    outermost_frame = frame;
    return true;
}

void present_end(bool is_outermost, uint64_t window)
{
    if (!is_outermost)
        return;
    outermost_frame = 0;
    if (window && !turns_take_present(&turns, window))
        return;
    int callers_errno = errno;
    judder_serving_table()->mark(WIRE_MARK_PRESENT, NULL);
    errno = callers_errno;
}
