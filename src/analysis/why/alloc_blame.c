#include "analysis/why/alloc_blame.h"

#include "analysis/why/culprit_naming.h"
#include "analysis/why/slice_sums.h"

enum {
    MIN_STORM_COUNT = 100,
    MIN_NOTABLE_BYTES = 1 << 20,
    STORM_SHARE_DIVISOR = 4,
};

/* Low estimates of what a block costs while it is recorded, and a byte that is used again or must be faulted
 * in. */
#define BLOCK_NS 100.0
#define USED_BYTE_NS 0.1
#define FRESH_BYTE_NS 1.0

static double cost_of(const struct allocation_cell *cell)
{
    return (double)cell->count * BLOCK_NS + (double)cell->bytes * USED_BYTE_NS;
}

static void fill_tree(struct stack_tree *tree, const struct comparison *comparison, uint32_t tracks)
{
    array_each (cell, &comparison->slow->allocations)
        if (frame_profile_takes(comparison->slow, cell->place.track, tracks))
            stack_tree_node(tree, cell->place.path)->total += cost_of(cell);
    array_each (usual, &comparison->typical->allocations) {
        if (!usual_is_of(usual, tracks))
            continue;
        struct function_node *node = stack_tree_node(tree, usual->path);
        node->seen = node->typical += usual->count * BLOCK_NS + usual->amount * USED_BYTE_NS;
    }
    /* Typical frames also run functions that allocate nothing. */
    each_usual_time (usual, comparison, tracks)
        stack_tree_node(tree, usual->path)->seen += usual->seen_ns > 0;
}

static struct culprit describe(const struct stack_tree *tree, uint32_t position,
                               const struct comparison *comparison, uint32_t tracks,
                               const cause_array *by_zone)
{
    struct culprit culprit = {0};
    struct allocation_finding *found = &culprit.allocations;
    struct slice_sums sums = {0};
    double largest_cost = 0;
    array_each (cell, &comparison->slow->allocations) {
        if (!frame_profile_takes(comparison->slow, cell->place.track, tracks) ||
            !stack_tree_answers_for(tree, position, cell->place.path))
            continue;
        slice_sums_add(&sums, comparison->paths, &cell->place, cost_of(cell));
        found->count += cell->count;
        found->bytes += cell->bytes;
        found->site = cost_of(cell) > largest_cost
                          ? stack_own_site(tree->paths->functions.capture, cell->stack)
                          : found->site;
        largest_cost = MAX(largest_cost, cost_of(cell));
    }
    array_each (usual, &comparison->typical->allocations) {
        if (!usual_is_of(usual, tracks) || !stack_tree_answers_for(tree, position, usual->path))
            continue;
        found->typical_count += usual->count;
        found->typical_bytes += usual->amount;
    }
    culprit.leaf = stack_tree_leaf(tree, position);
    name_culprit(&culprit, tree, position);
    culprit.function = (struct finding){.path = culprit.function.path};
    culprit.track = sums.longest ? sums.longest->track : 0;
    culprit.kind = CAUSE_ALLOC;
    culprit.zone = slice_sums_zone(&sums, &comparison->paths->zones, by_zone);
    slice_sums_free(&sums);
    return culprit;
}

static bool is_storm(const struct allocation_finding *found)
{
    return (double)found->count >= MAX(2 * found->typical_count, found->typical_count + MIN_STORM_COUNT);
}

static bool is_notable(const struct allocation_finding *found)
{
    return is_storm(found) || (double)found->bytes >= MAX(2 * found->typical_bytes, MIN_NOTABLE_BYTES);
}

static double most_explained_ns(const struct allocation_finding *found, double byte_ns)
{
    return STORM_SHARE_DIVISOR * (((double)found->count - found->typical_count) * BLOCK_NS +
                                  MAX((double)found->bytes - found->typical_bytes, 0) * byte_ns);
}

static bool runs_there(const struct paths *functions, const struct culprit *cause,
                       const struct culprit *storm)
{
    bool is_running = cause->state == TIME_RUNNING && cause->kind != CAUSE_GPU && cause->kind != CAUSE_GC;
    return is_running && cause->track == storm->track && !cause->allocations.count &&
           (path_lies_under(functions, cause->function.path, storm->function.path) ||
            path_lies_under(functions, storm->function.path, cause->function.path));
}

/* Returns the excess of the causes that it took out. */
static int64_t absorb_causes(const struct paths *functions, const struct culprit *storm, cause_array *causes)
{
    int64_t absorbed_ns = 0;
    size_t kept = 0;
    array_each (cause, causes) {
        struct culprit *culprit = &cause->culprit;
        bool is_there = runs_there(functions, culprit, storm);
        double most_ns =
            most_explained_ns(&storm->allocations, culprit->kind == CAUSE_CPU ? USED_BYTE_NS : FRESH_BYTE_NS);
        if (is_there && is_storm(&storm->allocations) &&
            (culprit->kind == CAUSE_ALLOC || (double)culprit->excess_ns <= most_ns)) {
            absorbed_ns += culprit->excess_ns;
            continue;
        }
        if (is_there && culprit->function.path)
            culprit->allocations = storm->allocations;
        causes->items[kept++] = *cause;
    }
    causes->count = kept;
    return absorbed_ns;
}

/* Where samples are lacking, a storm answers for what is left, or for as much of that as is likely. */
static int64_t unexplained_share(const struct comparison *comparison, const struct culprit *storm,
                                 const cause_array *causes)
{
    int64_t excess_ns = comparison_excess_ns(comparison), left_ns = excess_ns;
    array_each (cause, causes)
        left_ns -= cause->culprit.excess_ns;
    if (storm->zone.manner)
        left_ns = MIN(left_ns, storm->zone.total_ns - storm->zone.typical_ns);
    int64_t most_ns = (int64_t)most_explained_ns(&storm->allocations, 3 * USED_BYTE_NS);
    int64_t share_ns = left_ns <= most_ns ? left_ns : most_ns / 2;
    return is_storm(&storm->allocations) && share_ns >= excess_ns / MIN_SHARE_DIVISOR ? share_ns : 0;
}

void blame_allocations(const struct comparison *comparison, const cause_array *by_zone, cause_array *causes)
{
    double excess_ns = (double)comparison_excess_ns(comparison);
    double least = excess_ns / MIN_SHARE_DIVISOR / STORM_SHARE_DIVISOR / STORM_SHARE_DIVISOR;
    u32_array parts = {0};
    if (comparison->slow->allocations.count)
        comparison_list_tracks(comparison, &parts);
    array_each (tracks, &parts) {
        struct stack_tree tree = {.paths = comparison->paths};
        fill_tree(&tree, comparison, *tracks);
        stack_tree_name(&tree, least);
        for (uint32_t at; tree.nodes.items[at = stack_tree_largest_claim(&tree)].claimed >= least;
             tree.nodes.items[at].claimed = 0) {
            struct culprit storm = describe(&tree, at, comparison, *tracks, by_zone);
            if (!is_notable(&storm.allocations))
                continue;
            storm.excess_ns = absorb_causes(&tree.paths->functions, &storm, causes);
            storm.excess_ns =
                storm.excess_ns ? storm.excess_ns : unexplained_share(comparison, &storm, causes);
            if (storm.excess_ns > 0)
                array_push(causes, (struct cause){.culprit = storm});
        }
        stack_tree_free(&tree);
    }
    array_free(&parts);
    array_sort(causes, compare_causes);
}
