/* Where frames are shorter than the time between samples, or few are kept, typical ones show hardly any
 * function. A dispatcher that every frame passes through would then look new. The rest of the run tells it
 * apart: there it calls other things than in the slow frame. */
#ifndef JUDDER_ANALYSIS_WHY_OTHER_USES_H
#define JUDDER_ANALYSIS_WHY_OTHER_USES_H

#include "analysis/query/selection.h"
#include "analysis/why/comparison.h"
#include "analysis/why/stack_tree.h"

/* Fills `paths->run_ns` from a thinned capture's totals, or else from the samples in the windows. */
void other_uses_gather(struct profile_paths *paths, const struct selection *selection,
                       const interval_array *windows);

/* Sets `has_other_uses` in a tree that has its time but no names yet. */
void other_uses_note(struct stack_tree *tree, const struct comparison *comparison, uint32_t tracks);

#endif
