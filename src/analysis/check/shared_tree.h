/* One tree for the paths of several captures, matched by their names. Node 0 is the root, and has name 0. */
#ifndef JUDDER_ANALYSIS_CHECK_SHARED_TREE_H
#define JUDDER_ANALYSIS_CHECK_SHARED_TREE_H

#include "analysis/query/paths.h"

struct shared_node {
    uint32_t parent; /* lower than the node's own number */
    uint32_t name;
    bool is_recursive; /* an ancestor has the same name */
    bool is_ignored;   /* by its name or an ancestor's */
};

/* Zeroed but for `ignored`, it is ready. */
struct shared_tree {
    const struct intern *ignored;
    struct intern names;
    TRIE(struct shared_node) nodes;
};

/* `known` remembers the nodes of these paths. The system's functions count as the program's own that called
 * them. */
uint32_t shared_tree_node(struct shared_tree *tree, const struct paths *paths, u32_array *known,
                          uint32_t path);

void shared_tree_free(struct shared_tree *tree);

#endif
