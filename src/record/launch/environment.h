/* The environment of a launched program: the recorder's own, plus what brings the hooks and the arena in. */
#ifndef JUDDER_RECORD_ENVIRONMENT_H
#define JUDDER_RECORD_ENVIRONMENT_H

#include "base/memory.h"
#include "record/java_agent.h"

typedef ARRAY(char *) environment; /* ends with NULL */

int environment_build(environment *out, const struct arena_host *host, const char *timer_locator,
                      const struct java_agent *java);

/* Finds lib/judder of this installation, under a name that a list of paths can hold. The caller frees it. */
int environment_library_folder(char **out);
void environment_free(environment *variables);

#endif
