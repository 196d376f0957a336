#include "analysis/why/zone_blame.h"

/* A path's sums include all below it. The typical ones are means. */
struct node {
    uint32_t path;
    double total, typical, count, typical_count;
    double in_large_children, in_largest_child; /* of its excess */
    const struct zone_cell *largest_cell;
    bool is_split;
};

struct tree {
    const struct paths *paths;
    ARRAY(struct node) nodes; /* a parent comes before its children */
    struct map index;
};

static struct node *node_at(const struct tree *tree, uint32_t path)
{
    return &tree->nodes.items[map_get(&tree->index, path) - 1];
}

static struct node *parent_of(const struct tree *tree, const struct node *node)
{
    return node_at(tree, tree->paths->all.items[node->path].parent);
}

static double excess_of(const struct node *node)
{
    return node->total - node->typical;
}

static struct node *add_node(struct tree *tree, uint32_t path)
{
    u32_array missing = {0};
    for (uint32_t at = path; at != ROOT_PATH && !map_get(&tree->index, at);
         at = tree->paths->all.items[at].parent)
        array_push(&missing, at);
    while (missing.count--) {
        array_push(&tree->nodes, (struct node){.path = missing.items[missing.count]});
        map_put(&tree->index, missing.items[missing.count], (uint32_t)tree->nodes.count);
    }
    free(missing.items);
    return node_at(tree, path);
}

static void keep_larger_cell(struct node *node, const struct zone_cell *cell)
{
    if (cell && (!node->largest_cell || cell->ns > node->largest_cell->ns))
        node->largest_cell = cell;
}

static struct tree build_tree(const struct comparison *comparison, uint32_t tracks)
{
    struct tree tree = {.paths = &comparison->paths->zones};
    array_push(&tree.nodes, (struct node){.path = ROOT_PATH, .is_split = true});
    map_put(&tree.index, ROOT_PATH, 1);
    array_each (cell, &comparison->slow->cells) {
        if (!frame_profile_takes(comparison->slow, cell->track, tracks))
            continue;
        struct node *node = add_node(&tree, cell->path);
        node->total += (double)cell->ns;
        node->count += (double)cell->count;
        keep_larger_cell(node, cell);
    }
    array_each (usual, &comparison->typical->zones) {
        if (!usual_is_of(usual, tracks))
            continue;
        struct node *node = add_node(&tree, usual->path);
        node->typical += usual->amount;
        node->typical_count += usual->count;
    }
    for (const struct node *node = array_last(&tree.nodes); node > tree.nodes.items; node--) {
        struct node *parent = parent_of(&tree, node);
        parent->total += node->total;
        parent->typical += node->typical;
        keep_larger_cell(parent, node->largest_cell);
    }
    return tree;
}

static void free_tree(struct tree *tree)
{
    array_free(&tree->nodes);
    map_free(&tree->index);
}

static enum cause_manner manner_of(const struct node *node)
{
    if (node->path == ROOT_PATH)
        return MANNER_UNKNOWN;
    if (node->typical_count < 0.5)
        return node->count && node->typical * 4 < node->total ? MANNER_NEW : MANNER_SLOWER;
    double from_more_calls = (node->count - node->typical_count) * node->typical / node->typical_count;
    double share = from_more_calls / excess_of(node);
    return share >= 0.6                              ? MANNER_MORE_OFTEN
           : node->count < 1.5 * node->typical_count ? MANNER_SLOWER
                                                     : MANNER_BOTH;
}

static void add_culprit(culprit_array *culprits, const struct paths *paths, const struct node *node,
                        double excess, uint32_t track)
{
    struct finding zone = {node->path,
                           manner_of(node),
                           (int64_t)node->total,
                           (int64_t)node->typical,
                           (uint64_t)node->count,
                           node->typical_count};
    array_push(culprits,
               (struct culprit){track, .state = TIME_UNKNOWN, .excess_ns = (int64_t)excess,
                                .end_ns = node->largest_cell ? node->largest_cell->longest_end_ns : 0,
                                .zone = zone});
    struct culprit *added = array_last(culprits);
    for (struct culprit *earlier = culprits->items; earlier < added; earlier++) {
        if (earlier->track != track ||
            paths->all.items[earlier->zone.path].name != paths->all.items[added->zone.path].name)
            continue;
        int64_t sum_ns = earlier->excess_ns + added->excess_ns;
        if (added->excess_ns > earlier->excess_ns)
            *earlier = *added;
        earlier->excess_ns = sum_ns;
        culprits->count--;
        return;
    }
}

/* Goes down from the root. A zone that is new or runs more often explains its children, unless one of them
 * holds the bulk. Any other zone hands its excess to the children that hold much, and keeps the rest. */
static void find_culprits(struct tree *tree, double least, uint32_t root_track, culprit_array *culprits)
{
    for (const struct node *node = array_last(&tree->nodes); node > tree->nodes.items; node--) {
        struct node *parent = parent_of(tree, node);
        parent->in_largest_child = MAX(parent->in_largest_child, excess_of(node));
        /* A sleep that shrank must not hide what grew beside it. */
        if (excess_of(node) >= least || excess_of(node) <= -least)
            parent->in_large_children += excess_of(node);
    }
    array_each (node, &tree->nodes) {
        bool is_root = node->path == ROOT_PATH;
        if (!is_root && (!parent_of(tree, node)->is_split || excess_of(node) < least))
            continue;
        enum cause_manner manner = manner_of(node);
        node->is_split = (manner != MANNER_NEW && manner != MANNER_MORE_OFTEN) ||
                         node->in_largest_child * 100 >= excess_of(node) * BULK_PERCENT;
        double kept = excess_of(node) - (node->is_split ? node->in_large_children : 0);
        uint32_t track = is_root ? root_track : node->largest_cell ? node->largest_cell->track : 0;
        if (kept >= least && track)
            add_culprit(culprits, tree->paths, node, kept, track);
    }
}

void find_slow_zones(const struct comparison *comparison, uint32_t tracks, double least_ns,
                     culprit_array *culprits)
{
    const struct frame_profile *slow = comparison->slow;
    struct tree tree = build_tree(comparison, tracks);
    /* Only on the frame's own thread is the time outside zones known to be part of the frame. */
    if (tracks == OWN_TRACK) {
        tree.nodes.items[0].total = (double)(slow->frame->duration_ns - slow->pauses.ns);
        tree.nodes.items[0].typical =
            (double)(comparison->typical->duration_ns - comparison->typical->paused_ns);
    }
    find_culprits(&tree, least_ns, tracks == OWN_TRACK ? slow->frame->track : 0, culprits);
    free_tree(&tree);
}
