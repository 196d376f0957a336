/* Cuts a capture down to a selection. Times stay as they are, and so do the numbers of the frames. */
#ifndef JUDDER_OUTPUT_EXPORT_TRIM_H
#define JUDDER_OUTPUT_EXPORT_TRIM_H

#include "analysis/query/selection.h"

/* Opens a temporary capture of the selection. Where that is everything, it sets NULL. */
int trim_open(struct capture **out, struct selection *selection);

#endif
