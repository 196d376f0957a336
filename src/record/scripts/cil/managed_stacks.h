/* The steps of a script runtime that CoreCLR and Mono share. Managed code runs on the thread's own stack, so
 * the sampler's copy holds all of its frames, and nothing has to be read in a hurry. */
#ifndef JUDDER_RECORD_SCRIPTS_CIL_MANAGED_STACKS_H
#define JUDDER_RECORD_SCRIPTS_CIL_MANAGED_STACKS_H

#include "record/scripts/cil/managed_code.h"
#include "record/scripts/cil/runtime_code.h"

#define MANAGED_RUNTIME_NAME ".NET"

/* `hosts` names the libraries that only start the runtime, and ends with NULL. It may be NULL. */
void *managed_stacks_open(const struct script_host *host, const struct code_finder *finder,
                          const struct runtime_code *runtime, const char *const *hosts);
void managed_stacks_close(void *self);
bool managed_stacks_step(void *self, const void *reading, const struct code_region *region,
                         struct unwind_state *state);
bool managed_stacks_step_in_gap(void *self, struct unwind_state *state);
enum weave_result managed_stacks_weave(void *self, const void *reading, struct weaving *weaving);

#endif
