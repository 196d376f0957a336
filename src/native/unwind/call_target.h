/* Decides where one call on a stack leads, supposing that it is live.
 *
 * A function pushes every return address of its own into the same slot, so below a live call that slot holds
 * the live one. Stale ones compete only where the callee is in doubt: after a computed call or a tail call.
 */
#ifndef JUDDER_SYMBOLS_CALL_PROSPECT_H
#define JUDDER_SYMBOLS_CALL_PROSPECT_H

#include "symbols/stack_window.h"

/* Every call further in must have been followed and linked. */
void call_prospect_follow(const struct stack_window *window, struct stacked_call *call);

#endif
