/* A frame that had not ended when the capture did. */
#ifndef JUDDER_ANALYSIS_HANG_H
#define JUDDER_ANALYSIS_HANG_H

#include "analysis/selection.h"

/* Returns whether the selection holds one that has lasted for a second and longer than `least_ns`. `known_ns`
 * becomes how much of it has its stacks in the file. */
bool hang_find(const struct selection *selection, int64_t least_ns, struct frame *frame, int64_t *known_ns);

#endif
