/* Turns stacks of locations into paths of function names. */
#ifndef JUDDER_ANALYSIS_QUERY_STACK_PATHS_H
#define JUDDER_ANALYSIS_QUERY_STACK_PATHS_H

#include "analysis/query/paths.h"

/* Zeroed but for `paths`, it is ready. */
struct stack_paths {
    struct paths *paths;
    struct map
        known; /* by root and stack: the path, doubled, plus 1 if it always makes the call at its end */
    u32_array missing;
};

uint32_t stack_path(struct stack_paths *cache, uint32_t root, uint32_t stack);
void stack_paths_free(struct stack_paths *cache);

/* The site of the innermost function that is the program's own, or failing that of the leaf. */
uint32_t stack_own_site(const struct capture *capture, uint32_t stack);

#endif
