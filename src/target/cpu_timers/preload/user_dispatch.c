/* Recent versions of Wine catch the system calls of Windows code with syscall user dispatch, and exempt only
 * libc. A call of ours in a timer's handler would then kill, so ours are made from inside libc too. */
#include "target/cpu_timers/preload/wrapping.h"

#include <string.h>

enum {
    EXEMPTS_RANGE = 1, /* PR_SYS_DISPATCH_ON */
    SHORT_FUNCTION_BYTES = 16,
    RESTORER_BYTES = 16,
};

static const char call_and_return[] = "\x0f\x05\xc3";

WRAPS(getppid)

static bool holds(uintptr_t start, size_t bytes, uintptr_t code, size_t code_bytes)
{
    return code && bytes >= code_bytes && code - start <= bytes - code_bytes;
}

/* Whoever asks for this has set a handler for SIGSYS through libc, which shows libc's restorer. */
static bool move_calls_into(uintptr_t start, size_t bytes)
{
    const void *function = next_function(&next_getppid, "getppid");
    const void *gate =
        function ? memmem(function, SHORT_FUNCTION_BYTES, call_and_return, strlen(call_and_return)) : NULL;
    struct kernel_action action = {0};
    if (!holds(start, bytes, (uintptr_t)gate, strlen(call_and_return)) ||
        raw_sigaction(SIGSYS, NULL, &action) ||
        !holds(start, bytes, (uintptr_t)action.restorer, RESTORER_BYTES))
        return false;
    raw_call_gate = gate;
    return timers_use_restorer(action.restorer);
}

void user_dispatch_prepare_for(long mode, uintptr_t start, size_t bytes)
{
    if (!own_thread || !timers_enter())
        return;
    bool can_go_on = mode == EXEMPTS_RANGE && move_calls_into(start, bytes);
    timers_leave();
    if (!can_go_on)
        threads_quit(TIMER_LOSS_FILTER);
}
