/* The environment of a launched program: the recorder's own, plus what brings the hooks and the arena in. */
#ifndef JUDDER_RECORD_LAUNCH_ENVIRONMENT_H
#define JUDDER_RECORD_LAUNCH_ENVIRONMENT_H

#include "base/memory.h"
#include "record/sources/probe/arena_host.h"

typedef ARRAY(char *) environment; /* ends with NULL */

/* `extra` holds further settings, as NAME=value. */
int environment_build(environment *out, const struct arena_host *host, const char *timer_locator,
                      const char *watcher_socket, const environment *extra);

/* Finds lib/judder of this installation, under a name that a list of paths can hold. The caller frees it. */
int environment_library_folder(char **out);
void environment_free(environment *variables);

#endif
