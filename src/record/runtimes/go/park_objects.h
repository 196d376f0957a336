/* Finds what a parked goroutine waits for, from the runtime's functions on its stack. */
#ifndef JUDDER_RECORD_RUNTIMES_GO_PARK_OBJECTS_H
#define JUDDER_RECORD_RUNTIMES_GO_PARK_OBJECTS_H

#include "record/runtimes/go/program.h"

/* Sets the object of its wait. `stack` starts at its stack pointer. Returns false if a later look may tell
 * more. */
bool park_find_object(const struct go_program *program, struct goroutine *goroutine, struct stack_copy stack);

#endif
