/* Opens any file that judder reads as a capture. All but a plain capture go through a temporary one. */
#ifndef JUDDER_IMPORT_CORE_IMPORT_H
#define JUDDER_IMPORT_CORE_IMPORT_H

#include "capture/read/reader.h"
#include "judder-kit.h"

/* With JUDDER_OPEN_FOLLOW and a pipe, it returns an empty capture at once, which a thread then feeds. Follow
 * it with capture_update(), which also returns that thread's failure, until `has_ended`. */
int import_open(struct capture **out, const struct judder_open_options *options);

#endif
