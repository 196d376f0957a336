/* Looks at a Go process after each of the sampler's rounds, with a bounded amount of work. */
#ifndef JUDDER_RECORD_RUNTIMES_GO_POLL_H
#define JUDDER_RECORD_RUNTIMES_GO_POLL_H

#include "record/runtimes/go/program.h"

/* The round's observations start at `first`. */
void go_poll(struct go_program *program, const struct seen_process *process, size_t first);

/* Has every poll look at it, as far as there is room. */
void go_poll_favour(struct go_program *program, struct goroutine *goroutine);

#endif
