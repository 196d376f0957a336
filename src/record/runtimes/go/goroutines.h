/* Turns looks at goroutines into their tracks, and into waits for the times when they have no thread. */
#ifndef JUDDER_RECORD_RUNTIMES_GO_GOROUTINES_H
#define JUDDER_RECORD_RUNTIMES_GO_GOROUTINES_H

#include "record/runtimes/go/program.h"

/* Pointers to the others may not last. */
struct goroutine *goroutine_add(struct go_program *program, uint64_t address);

/* Gives it a track if it has none, and returns the serial of that. */
uint32_t goroutine_track(struct go_program *program, struct goroutine *goroutine);

/* Takes what the present poll saw of it, and returns whether it has run or changed since the look before.
 * `rival` is the serial of a goroutine that has a processor, or 0. */
bool goroutine_take_look(struct go_program *program, struct goroutine *goroutine, const struct g_state *state,
                         uint32_t rival);

/* Hands over the waits that readers of a growing capture would miss, or all, and ends the tracks of the dead.
 */
void goroutines_sweep(struct go_program *program, bool wants_all);

/* The process or the recording has ended. */
void goroutines_end(struct go_program *program, int64_t time_ns);

#endif
