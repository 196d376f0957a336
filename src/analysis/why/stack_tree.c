#include "analysis/why/stack_tree.h"

#include "analysis/why/comparison.h"

#include <math.h>

struct function_node *stack_tree_node(struct stack_tree *tree, uint32_t path)
{
    if (!tree->nodes.count) {
        array_extend(&tree->nodes, 1);
        map_put(&tree->index, ROOT_PATH, 1);
    }
    u32_array missing = {0};
    uint32_t number;
    for (; !(number = map_get(&tree->index, path)); path = tree->paths->functions.all.items[path].parent)
        array_push(&missing, path);
    while (missing.count--) {
        array_push(&tree->nodes,
                   (struct function_node){.path = missing.items[missing.count], .parent = number - 1});
        map_put(&tree->index, missing.items[missing.count], number = (uint32_t)tree->nodes.count);
    }
    free(missing.items);
    return &tree->nodes.items[number - 1];
}

static double excess_of(const struct function_node *node)
{
    return node->total - node->typical;
}

static const struct path *path_of(const struct stack_tree *tree, const struct function_node *node)
{
    return &tree->paths->functions.all.items[node->path];
}

static void sum_up(struct stack_tree *tree)
{
    struct function_node *nodes = tree->nodes.items;
    array_each (node, &tree->nodes)
        node->claimed = excess_of(node);
    for (uint32_t at = (uint32_t)tree->nodes.count; --at;) {
        struct function_node *parent = &nodes[nodes[at].parent];
        parent->total += nodes[at].total;
        parent->typical += nodes[at].typical;
        parent->seen += nodes[at].seen;
        if (!parent->largest_child || excess_of(&nodes[at]) > excess_of(&nodes[parent->largest_child]))
            parent->largest_child = at;
    }
}

static bool is_below_namesake(const struct stack_tree *tree, const struct function_node *node)
{
    uint32_t name = path_of(tree, node)->name;
    while (node->parent)
        if (path_of(tree, node = &tree->nodes.items[node->parent])->name == name)
            return true;
    return false;
}

/* How much a function is used by name, over all its callers. */
struct uses {
    struct map numbers;
    ARRAY(double) ns;
};

/* The slow frame counts for little, but enough to show a second caller of what typical frames never run. */
static double use_of(const struct function_node *node)
{
    return node->seen + node->total / 100;
}

/* Cut stacks only repeat others, and recursion is one use. */
static void count_uses(const struct stack_tree *tree, struct uses *uses)
{
    bool *is_cut = memory_zeroed(tree->nodes.count, sizeof *is_cut);
    for (uint32_t at = 1; at < tree->nodes.count; at++) {
        const struct function_node *node = &tree->nodes.items[at];
        uint32_t name = path_of(tree, node)->name, number = map_get(&uses->numbers, name);
        is_cut[at] =
            is_cut[node->parent] || (!node->parent && facts_of(tree->paths, node->path)->role == ROLE_CUT);
        if (is_cut[at] || path_of(tree, node)->is_system || (number && is_below_namesake(tree, node)))
            continue;
        if (!number)
            map_put(&uses->numbers, name, number = (uint32_t)uses->ns.count + 1);
        array_extend(&uses->ns, number);
        uses->ns.items[number - 1] += use_of(node);
    }
    free(is_cut);
}

/* One stray stack that reaches a function by another way does not make it a utility. */
static bool is_shared(const struct stack_tree *tree, const struct uses *uses,
                      const struct function_node *node)
{
    uint32_t number = map_get(&uses->numbers, path_of(tree, node)->name);
    return number && uses->ns.items && uses->ns.items[number - 1] > 1.1 * use_of(node);
}

/* Samples miss a cheap function, but one that its caller cannot skip runs whenever that does. */
static bool runs_unseen(const struct stack_tree *tree, const struct function_node *node)
{
    return path_of(tree, node)->always_runs || node->has_other_uses;
}

static bool is_new(const struct function_node *node)
{
    return node->seen <= 0;
}

/* All its parts grew alike, as when it is called more often, so no part is the answer. */
static bool grew_as_whole(const struct stack_tree *tree, const struct function_node *node)
{
    const struct function_node *child = &tree->nodes.items[node->largest_child];
    if (!node->largest_child || node->typical <= 0 || node->total < 3 * node->typical || is_new(child))
        return false;
    double share = excess_of(child) / excess_of(node);
    return share * 100 < BULK_PERCENT && fabs(share - child->typical / node->typical) < 0.25;
}

static void find_scripts(struct stack_tree *tree)
{
    for (size_t at = tree->nodes.count; at-- > 1;) {
        const struct function_node *node = &tree->nodes.items[at];
        struct function_node *parent = &tree->nodes.items[node->parent];
        const struct path *path = path_of(tree, node);
        bool is_script =
            !path->is_system && capture_site_is_script(tree->paths->functions.capture, path->site);
        parent->leads_to_script |=
            (is_script || node->leads_to_script) && 2 * excess_of(node) > excess_of(parent);
    }
}

/* An event loop, a host or a function without a name of its own says less than the script that it calls. */
static bool only_passes_on(const struct stack_tree *tree, const struct function_node *node)
{
    const char *name = paths_name(&tree->paths->functions, node->path);
    return node->leads_to_script &&
           (!capture_site_is_script(tree->paths->functions.capture, path_of(tree, node)->site) ||
            (*name && name[strlen(name) - 1] == '>'));
}

static void choose_names(struct stack_tree *tree)
{
    struct uses uses = {0};
    count_uses(tree, &uses);
    find_scripts(tree);
    for (uint32_t at = 1; at < tree->nodes.count; at++) {
        struct function_node *node = &tree->nodes.items[at];
        const struct function_node *parent = &tree->nodes.items[node->parent];
        const struct path *path = path_of(tree, node);
        node->named = parent->named;
        node->is_final = parent->is_final;
        /* The outermost function only starts the thread, whatever a stripped program calls it. */
        if (node->is_final || path->is_system || !node->parent ||
            (parent->named && is_shared(tree, &uses, node)))
            continue;
        node->named = at;
        node->is_final = parent->named && !only_passes_on(tree, node) &&
                         (is_new(node) ? !runs_unseen(tree, node) : grew_as_whole(tree, node));
    }
    map_free(&uses.numbers);
    array_free(&uses.ns);
}

void stack_tree_name(struct stack_tree *tree, double least)
{
    struct function_node *nodes = stack_tree_node(tree, ROOT_PATH);
    sum_up(tree);
    choose_names(tree);
    for (uint32_t at = (uint32_t)tree->nodes.count; --at;) {
        if (nodes[at].named == at && nodes[at].claimed >= least)
            continue;
        /* A function that shrank by much must not hide what grew beside it. */
        nodes[at].has_shrunk = nodes[at].named == at && nodes[at].claimed <= -least;
        if (!nodes[at].has_shrunk)
            nodes[nodes[at].parent].claimed += nodes[at].claimed;
        nodes[at].claimed = 0;
    }
    for (uint32_t at = 1; at < tree->nodes.count; at++) {
        const struct function_node *parent = &nodes[nodes[at].parent];
        nodes[at].named = nodes[at].claimed > 0 ? at : parent->named;
        nodes[at].has_shrunk |= nodes[at].named != at && parent->has_shrunk;
    }
}

uint32_t stack_tree_largest_claim(const struct stack_tree *tree)
{
    uint32_t largest = 0;
    for (uint32_t at = 1; at < tree->nodes.count; at++)
        largest = tree->nodes.items[at].claimed > tree->nodes.items[largest].claimed ? at : largest;
    return largest;
}

bool stack_tree_answers_for(const struct stack_tree *tree, uint32_t position, uint32_t path)
{
    const struct function_node *node = stack_tree_find(tree, path);
    return node && node->named == position && !node->has_shrunk;
}

bool stack_tree_is_new(const struct stack_tree *tree, const struct function_node *node)
{
    return is_new(node) && !runs_unseen(tree, node);
}

uint32_t stack_tree_leaf(const struct stack_tree *tree, uint32_t position)
{
    const struct function_node *nodes = tree->nodes.items, *leaf = &nodes[position];
    while (leaf->largest_child && nodes[leaf->largest_child].named == position &&
           2 * excess_of(&nodes[leaf->largest_child]) > nodes[position].claimed)
        leaf = &nodes[leaf->largest_child];
    return leaf->path;
}

void stack_tree_free(struct stack_tree *tree)
{
    array_free(&tree->nodes);
    map_free(&tree->index);
}
