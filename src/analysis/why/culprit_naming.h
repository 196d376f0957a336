/* Gives a culprit the function that a person can do most with. docs/internals/why-method.md gives the rule.
 */
#ifndef JUDDER_ANALYSIS_WHY_CULPRIT_NAMING_H
#define JUDDER_ANALYSIS_WHY_CULPRIT_NAMING_H

#include "analysis/why/slice_sums.h"
#include "analysis/why/stack_tree.h"

/* Sets the function and the departure of a culprit that has its leaf. `position` answers for its time. */
void name_culprit(struct culprit *culprit, const struct stack_tree *tree, uint32_t position);

/* Moves the leaf of a culprit that ran to the deepest path that has most of its time. */
void find_common_leaf(struct culprit *culprit, const struct stack_tree *tree, uint32_t position,
                      const struct slice_sums *sums);

/* Whether the name of the path's last function tells a person something. */
bool path_is_telling(const struct profile_paths *paths, uint32_t path);

#endif
