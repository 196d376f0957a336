/* The reader's part in the stacks of scripts. Without any runtime, all of it does next to nothing. */
#ifndef JUDDER_RECORD_SOURCES_SAMPLER_SCRIPT_STACKS_H
#define JUDDER_RECORD_SOURCES_SAMPLER_SCRIPT_STACKS_H

#include "record/sources/sampler/thread_table.h"

/* Call it as soon as the stack's bytes are in observations_room(). It sets `stack->scripts`. */
void script_stacks_read(struct thread_table *table, struct seen_thread *thread, struct copied_stack *stack,
                        bool may_move);

/* For a running thread between its samples. */
void script_stacks_glance(struct thread_table *table, struct seen_thread *thread);

/* Makes a sample of the thread's script alone, for CPU time that it has just used. False if it has none. */
bool script_stacks_sample(struct thread_table *table, struct seen_thread *thread, int64_t ran_ns);

/* Names the runtime's lock that the thread waits for, with its holder, or else returns false. */
bool script_stacks_find_lock(struct thread_table *table, const struct seen_thread *thread, uint64_t futex,
                             struct wait_snapshot *snapshot);

/* For processes that were running before the recording, whose first waits may be their longest. Returns
 * whether script_stacks_sample() can serve any. */
bool script_stacks_examine(struct thread_table *table);

/* Comes before each round. A wait that was looked at before its runtime was known gets another look. */
void script_stacks_begin_round(struct thread_table *table);

/* A script moves on after its sample, so the reader comes to that at once if it knows when it is due. */
void script_stacks_expect(struct thread_table *table, const struct seen_thread *thread, int64_t due_ns);

/* Shortens the reader's rest accordingly. */
int64_t script_stacks_rest_ns(const struct thread_table *table, int64_t rest_ns);

#endif
