/* Decides where one call on a stack leads, supposing that it is live.
 *
 * A function pushes every return address of its own into the same slot, so below a live call that slot holds
 * the live one. Stale ones compete only where the callee is in doubt: after a computed call or a tail call.
 */
#ifndef JUDDER_NATIVE_UNWIND_CALL_TARGET_H
#define JUDDER_NATIVE_UNWIND_CALL_TARGET_H

#include "native/unwind/stack_window.h"

/* Every call further in must have been followed and linked. */
void call_target_follow(const struct stack_window *window, struct stacked_call *call);

#endif
