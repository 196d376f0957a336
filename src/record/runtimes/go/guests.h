/* Tells which goroutine each thread runs, as its samples and the polls show. */
#ifndef JUDDER_RECORD_RUNTIMES_GO_GUESTS_H
#define JUDDER_RECORD_RUNTIMES_GO_GUESTS_H

#include "record/runtimes/go/program.h"

/* Adds the threads that have moved, and drops those that have ended. */
void guests_list_threads(struct go_program *program, const struct seen_process *process);

/* Finds out whose that m is, if it is new. */
void guests_meet_m(struct go_program *program, uint64_t m);

/* The thread was seen with that goroutine, or with NULL with none. */
void guests_note(struct go_program *program, struct go_thread *thread, struct goroutine *goroutine,
                 int64_t time_ns);

/* The goroutine that has had a processor for longest, or 0. */
uint32_t guests_longest_running(const struct go_program *program);

/* A thread leaves its goroutine's stack to call C, to read the clock or to help the collector, and so what
 * was copied then lacks the callers. This gives the observation at that place those of the present poll. */
void guests_add_callers(struct go_program *program, const struct go_thread *thread, size_t place);

#endif
