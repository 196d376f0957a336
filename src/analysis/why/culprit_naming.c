#include "analysis/why/culprit_naming.h"

bool path_is_telling(const struct profile_paths *paths, uint32_t path)
{
    const struct path_facts *facts = facts_of(paths, path);
    if (!facts->is_named || paths->functions.all.items[path].depth < 2)
        return false;
    if (facts->activity)
        return facts->activity == path;
    return facts->role == ROLE_PRESENT || (facts->role < ROLE_HELPER && !facts->kind);
}

void find_common_leaf(struct culprit *culprit, const struct stack_tree *tree, uint32_t position,
                      const struct slice_sums *sums)
{
    const struct paths *functions = &tree->paths->functions;
    uint32_t leaf = stack_tree_leaf(tree, position);
    /* The tree has time of other kinds too. Stacks that were cut have only that in common. */
    array_each (share, &sums->paths)
        if (functions->all.items[leaf].depth > 1 && path_lies_under(functions, share->key, leaf))
            culprit->leaf = leaf;
}

/* Typical frames wait in it too, for other callers. */
static bool is_usual_waiter(const struct stack_tree *tree, uint32_t path)
{
    const struct path *paths = tree->paths->functions.all.items;
    array_each (node, &tree->nodes)
        if (node->seen > 0 && node->path != path && paths[node->path].name == paths[path].name)
            return true;
    return false;
}

/* Where typical frames show too little to tell what is new, the outermost function that is named for waiting
 * says best what the wait is for. */
static uint32_t outermost_waiter(const struct stack_tree *tree, uint32_t leaf, uint32_t head)
{
    const struct profile_paths *paths = tree->paths;
    uint32_t waiter = 0;
    for (uint32_t path = leaf; path && (path > head || waiter);
         path = paths->functions.all.items[path].parent) {
        bool is_waiter = facts_of(paths, path)->role == ROLE_WAITER &&
                         !paths->functions.all.items[path].is_system && !is_usual_waiter(tree, path);
        if (path <= head && !is_waiter)
            break;
        waiter = is_waiter ? path : waiter;
    }
    return waiter;
}

/* What lies on the stack from the function that answers for the time down to the leaf. */
struct descent {
    uint32_t first_new;
    uint32_t telling; /* the first from there on, or else the last before */
    uint32_t deepest; /* that is no label, or the one by which the C library was entered on the way there */
    bool has_interpreter;
};

static bool is_in_c_library(const struct profile_paths *paths, uint32_t path)
{
    enum role role = facts_of(paths, path)->role;
    return (role == ROLE_HELPER || role == ROLE_LOCK || role == ROLE_ALLOCATOR) &&
           facts_of(paths, path)->is_named && paths->functions.all.items[path].depth > 2;
}

/* Only what a script has called can tell which script it is. */
static struct descent descend(const struct stack_tree *tree, uint32_t head, uint32_t leaf)
{
    const struct profile_paths *paths = tree->paths;
    struct descent descent = {0};
    uint32_t first_telling = 0;
    for (uint32_t path = leaf; path && path >= head; path = paths->functions.all.items[path].parent) {
        const struct function_node *node = stack_tree_find(tree, path);
        descent.has_interpreter |= facts_of(paths, path)->role == ROLE_INTERPRETER;
        first_telling = !descent.has_interpreter && path_is_telling(paths, path) ? path : first_telling;
        if (node && stack_tree_is_new(tree, node)) {
            descent.first_new = path;
            descent.telling = first_telling;
        }
        descent.telling = descent.telling ?: first_telling;
        bool is_entry = descent.deepest && paths->functions.all.items[descent.deepest].parent == path &&
                        is_in_c_library(paths, path) && is_in_c_library(paths, descent.deepest);
        if (is_entry || (!descent.deepest && *paths_name(&paths->functions, path) != '['))
            descent.deepest = path;
    }
    return descent;
}

/* The program's own script function that has called nameless code or a library, or 0. */
static uint32_t calling_script(const struct profile_paths *paths, uint32_t path)
{
    const struct path *all = paths->functions.all.items;
    for (; facts_of(paths, path)->is_in_script && facts_of(paths, path)->role != ROLE_INTERPRETER;
         path = all[path].parent)
        if (!all[path].is_system && capture_site_is_script(paths->functions.capture, all[path].site))
            return path;
    return 0;
}

void name_culprit(struct culprit *culprit, const struct stack_tree *tree, uint32_t position)
{
    const struct profile_paths *paths = tree->paths;
    const struct function_node *node = &tree->nodes.items[position];
    uint32_t head = node->path, named = head;
    culprit->departure = head;
    struct descent descent = descend(tree, head, culprit->leaf);
    bool is_good = facts_of(paths, head)->is_named && (!descent.has_interpreter || descent.first_new == head);
    if (!is_good) {
        /* Where none of the code is the program's own, a library's function is better than no name. */
        named = descent.telling ?: head ?: descent.deepest;
        culprit->departure = descent.telling ?: descent.first_new ?: named;
        bool is_own = facts_of(paths, named)->is_named && !paths->functions.all.items[named].is_system;
        named = is_own ? named : calling_script(paths, named) ?: named;
    }
    uint32_t waiter = paths->has_sparse_frames && culprit->state == TIME_BLOCKED
                          ? outermost_waiter(tree, culprit->leaf, head)
                          : 0;
    if (waiter)
        named = culprit->departure = waiter;
    const struct function_node *shown = stack_tree_find(tree, named) ?: node;
    culprit->function =
        (struct finding){.path = named,
                         .manner = named && stack_tree_is_new(tree, shown) ? MANNER_NEW : MANNER_UNKNOWN,
                         .total_ns = (int64_t)shown->total,
                         .typical_ns = (int64_t)shown->typical};
}
