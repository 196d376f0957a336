/* Reports calls to the watcher. It takes no lock, and is safe in a signal handler. */
#ifndef JUDDER_TARGET_JUMPS_REPORTS_H
#define JUDDER_TARGET_JUMPS_REPORTS_H

#include "wire/call_ring.h"
#include "wire/watcher.h"

#include <stdbool.h>

void reports_map_ring(const struct watcher_step *step, int fd);
bool reports_have_ring(void);
bool reports_are_wanted(void);

/* Call it once libc has started, and before a sandbox can forbid system calls. */
void reports_prepare_thread(void);

/* Whether the program has installed a seccomp filter since. */
bool reports_have_sandbox(void);

/* `slot` is where the call's return address lies. */
void reports_add(enum call_cell_state kind, const uintptr_t *slot);

#endif
