/* Makes LD_PRELOAD fit for the next program.
 *
 * Where our libraries cannot be read, as in a chroot, they are taken out, or the loader would print an error.
 * Where a wrapper has set LD_PRELOAD, as for another allocator, they are put back in front if the user asked
 * for what only they record.
 *
 * All of this may run after vfork() or in a signal handler, uses only the stack, and leaves errno alone. */
#ifndef JUDDER_TARGET_PRELOAD_NEXT_ENVIRONMENT_H
#define JUDDER_TARGET_PRELOAD_NEXT_ENVIRONMENT_H

#include <stdbool.h>

bool environment_is_fit(char *const *variables);

/* Calls `start` with fit variables, and returns its result, which is 0 if a program was started. */
int with_fit_environment(char *const *variables, int (*start)(char *const *variables, const void *context),
                         const void *context);

/* For functions that pass on the process's own variables. This one may allocate. */
void drop_unreadable_preloads(void);

#endif
