/* The functions of a slow frame beside those of typical ones, and the rule that says which of them to name.
 * docs/internals/why-method.md gives its reasons. */
#ifndef JUDDER_ANALYSIS_WHY_STACK_TREE_H
#define JUDDER_ANALYSIS_WHY_STACK_TREE_H

#include "analysis/why/profile_paths.h"

/* Sums include all that lies below. Typical ones are means. */
struct function_node {
    uint32_t path;
    uint32_t parent; /* this and the other links are positions in the tree */
    double total, typical;
    double seen;         /* typical time of any activity or thread, which proves that typical frames run it */
    bool has_other_uses; /* outside the slow frame, which suggests as much */
    uint32_t largest_child;
    uint32_t named;       /* the function that answers for the time here; 0: none */
    bool is_final;        /* nothing below gets a name of its own */
    bool leads_to_script; /* most of its excess lies under a script's own function further in */
    bool has_shrunk;      /* by so much that no function answers for it */
    double claimed;       /* the excess that it answers for */
};

/* Zeroed but for `paths`, it is ready. Add the time, then name it. */
struct stack_tree {
    const struct profile_paths *paths;
    ARRAY(struct function_node) nodes; /* the root first, and each parent before its children */
    struct map index;
};

/* Finds the node or adds it. The pointer lasts until the next is added. */
struct function_node *stack_tree_node(struct stack_tree *tree, uint32_t path);

/* NULL if the tree lacks the path. */
static inline const struct function_node *stack_tree_find(const struct stack_tree *tree, uint32_t path)
{
    uint32_t number = map_get(&tree->index, path);
    return number ? &tree->nodes.items[number - 1] : NULL;
}

/* Afterwards every node's `named` is one that claims at least `least` of excess, or the root. */
void stack_tree_name(struct stack_tree *tree, double least);
uint32_t stack_tree_largest_claim(const struct stack_tree *tree); /* returns its position */

bool stack_tree_answers_for(const struct stack_tree *tree, uint32_t position, uint32_t path);

/* Whether typical frames do not run the function. */
bool stack_tree_is_new(const struct stack_tree *tree, const struct function_node *node);

/* The deepest path that has most of what the position answers for. */
uint32_t stack_tree_leaf(const struct stack_tree *tree, uint32_t position);
void stack_tree_free(struct stack_tree *tree);

#endif
