/* The environment of a launched program: the recorder's own, plus what brings the hooks and the arena in. */
#ifndef JUDDER_RECORD_ENVIRONMENT_H
#define JUDDER_RECORD_ENVIRONMENT_H

#include "base/memory.h"

typedef ARRAY(char *) environment; /* ends with NULL */

int environment_build(environment *out, const char *arena_locator);
void environment_free(environment *variables);

#endif
