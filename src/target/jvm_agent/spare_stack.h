/* Lets a signal handler call into the JVM, whatever stack the signal came on. */
#ifndef JUDDER_TARGET_JVM_AGENT_SPARE_STACK_H
#define JUDDER_TARGET_JVM_AGENT_SPARE_STACK_H

#include <ucontext.h>

/* Calls the function with room on the stack, and with the signals of faults unblocked, by which HotSpot
 * probes memory. `context` is the handler's, whose return undoes both. Without memory it calls nothing. */
void spare_stack_call(const ucontext_t *context, void (*function)(void *), void *argument);

#endif
