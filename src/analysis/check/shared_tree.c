#include "analysis/check/shared_tree.h"

/* Each costs a kilobyte in each run, and time in each batch. */
enum {
    MAX_NAMES = 100000
};

static bool is_within(const struct shared_tree *tree, uint32_t node, uint32_t name)
{
    while (node && tree->nodes.items[node].name != name)
        node = tree->nodes.items[node].parent;
    return tree->nodes.items[node].name == name;
}

static uint32_t child_of(struct shared_tree *tree, uint32_t parent, const char *text)
{
    if (intern_count(&tree->names) > MAX_NAMES && !intern_find(&tree->names, text) &&
        !intern_find(tree->ignored, text))
        text = "(too many names)";
    uint32_t name = intern_string(&tree->names, text);
    return trie_child(
        &tree->nodes, parent, name,
        (struct shared_node){parent, name, is_within(tree, parent, name),
                             tree->nodes.items[parent].is_ignored || intern_find(tree->ignored, text)});
}

uint32_t shared_tree_node(struct shared_tree *tree, const struct paths *paths, u32_array *known,
                          uint32_t path)
{
    while (known->count <= path) {
        trie_start(&tree->nodes);
        uint32_t next = (uint32_t)known->count;
        const struct path *step = &paths->all.items[next];
        uint32_t node = step->depth ? known->items[step->parent] : 0;
        const char *name = paths_name(paths, next);
        bool is_own = step->depth && (!step->is_system || intern_find(tree->ignored, name));
        array_push(known, is_own ? child_of(tree, node, name) : node);
    }
    return known->items[path];
}

void shared_tree_free(struct shared_tree *tree)
{
    intern_free(&tree->names);
    trie_free(&tree->nodes);
}
