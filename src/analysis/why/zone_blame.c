#include "analysis/zone_blame.h"

#include "base/units.h"

/* A path's sums include all below it. The typical ones are means. */
struct node {
    uint32_t path;
    double total, typical, count, typical_count;
    double in_large_children, in_largest_child; /* of its excess */
    const struct ledger_cell *largest_cell;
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

static void keep_larger_cell(struct node *node, const struct ledger_cell *cell)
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
        if (!ledger_takes(comparison->slow, cell->track, tracks))
            continue;
        struct node *node = add_node(&tree, cell->path);
        node->total += (double)cell->ns;
        node->count += (double)cell->count;
        keep_larger_cell(node, cell);
    }
    for (size_t i = 0; i < comparison->typical_count; i++) {
        array_each (cell, &comparison->typical[i]->cells) {
            if (!ledger_takes(comparison->typical[i], cell->track, tracks))
                continue;
            struct node *node = add_node(&tree, cell->path);
            node->typical += (double)cell->ns / (double)comparison->typical_count;
            node->typical_count += (double)cell->count / (double)comparison->typical_count;
        }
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
               (struct culprit){track, (int64_t)excess,
                                node->largest_cell ? node->largest_cell->longest_end_ns : 0, .zone = zone});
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

static bool ends_between(const struct ledger_cell *cell, int64_t from_ns, int64_t to_ns)
{
    return (cell->longest_end_ns >= from_ns && cell->longest_end_ns <= to_ns) ||
           (cell->last_end_ns >= from_ns && cell->last_end_ns <= to_ns);
}

/* A thread that works at its own pace does more in any longer frame. */
static bool keeps_its_pace(const struct comparison *comparison, const struct culprit *other)
{
    double share = (double)other->zone.total_ns / (double)comparison->slow->frame->duration_ns;
    return other->zone.manner == MANNER_MORE_OFTEN &&
           share < 1.5 * (double)other->zone.typical_ns / (double)MAX(comparison->typical_ns, 1);
}

/* Work that a thread waited for is late by about as much, and ends just before the wait does. */
static bool may_have_ended_wait(const struct comparison *comparison, const struct tree *others,
                                const struct culprit *other, const struct cause *cause, int64_t wait_end_ns)
{
    int64_t excess_ns = cause->culprit.excess_ns;
    if (other->excess_ns < excess_ns / 2 || keeps_its_pace(comparison, other) ||
        !ends_between(node_at(others, other->zone.path)->largest_cell, 0, wait_end_ns))
        return false;
    array_each (cell, &comparison->slow->cells)
        if (cell->track == other->track &&
            ends_between(cell, wait_end_ns - MAX(excess_ns / 4, MILLISECOND_NS), wait_end_ns))
            return true;
    return false;
}

static void infer_behind(const struct comparison *comparison, struct cause *cause)
{
    const struct culprit *waiter = &cause->culprit;
    int64_t wait_end_ns =
        waiter->zone.path == ROOT_PATH ? frame_end_ns(comparison->slow->frame) : waiter->end_ns;
    struct tree others = build_tree(comparison, OTHER_TRACKS);
    culprit_array culprits = {0};
    find_culprits(&others, (double)waiter->excess_ns / 2, 0, &culprits);
    array_each (other, &culprits)
        if (other->excess_ns > cause->behind.excess_ns &&
            may_have_ended_wait(comparison, &others, other, cause, wait_end_ns))
            cause->behind = *other;
    cause->is_behind_inferred = cause->behind.track != 0;
    array_free(&culprits);
    free_tree(&others);
}

static void blame_tracks(const struct comparison *comparison, uint32_t tracks, double least,
                         cause_array *causes)
{
    const struct frame *frame = comparison->slow->frame;
    struct tree tree = build_tree(comparison, tracks);
    /* Only on the frame's own thread is the time outside zones known to be part of the frame. */
    if (tracks == OWN_TRACK) {
        tree.nodes.items[0].total = (double)frame->duration_ns;
        tree.nodes.items[0].typical = (double)comparison->typical_ns;
    }
    culprit_array culprits = {0};
    find_culprits(&tree, least, tracks == OWN_TRACK ? frame->track : 0, &culprits);
    array_each (culprit, &culprits) {
        struct cause cause = {.culprit = *culprit};
        if (tracks == OWN_TRACK && culprit->zone.manner != MANNER_MORE_OFTEN)
            infer_behind(comparison, &cause);
        array_push(causes, cause);
    }
    array_free(&culprits);
    free_tree(&tree);
}

void blame_zones(const struct comparison *comparison, cause_array *causes)
{
    double least =
        (double)(comparison->slow->frame->duration_ns - comparison->typical_ns) / LEAST_SHARE_DIVISOR;
    u32_array parts = {0};
    if (least > 0 && comparison->typical_count)
        comparison_list_tracks(comparison, &parts);
    array_each (tracks, &parts)
        blame_tracks(comparison, *tracks, least, causes);
    array_free(&parts);
    array_sort(causes, compare_causes);
}
