/* Copies the Windows stack of a thread that Wine has taken to its Unix side. */
#ifndef JUDDER_RECORD_SOURCES_SAMPLER_WINE_STACKS_H
#define JUDDER_RECORD_SOURCES_SAMPLER_WINE_STACKS_H

#include "record/sources/sampler/thread_table.h"

/* Call it as soon as the stack's own bytes are in observations_room(). It adds to them, and sets
 * `stack->windows`, unless a timer's sample has brought that. */
void wine_stacks_read(struct thread_table *table, struct seen_thread *thread, struct copied_stack *stack);

/* Makes a stack of kind STACK_IN_KERNEL for a thread that has been seen on the Unix side before. */
bool wine_stacks_read_in_kernel(struct thread_table *table, struct seen_thread *thread,
                                struct copied_stack *stack);

#endif
