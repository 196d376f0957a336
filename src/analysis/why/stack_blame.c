#include "analysis/why/stack_blame.h"

#include "analysis/query/wait_objects.h"
#include "analysis/why/culprit_naming.h"
#include "analysis/why/gpu_blame.h"
#include "analysis/why/other_uses.h"
#include "analysis/why/waits_for.h"

#include <math.h>

#define MIN_TYPICAL_SAMPLES 20
#define MOST_CHANCE 0.05

/* One state of one track. */
struct search {
    const struct comparison *comparison;
    const cause_array *by_zone;
    uint32_t tracks;
    enum time_state state;
    double least_ns;
    struct stack_tree tree;
    cause_array *causes;
};

/* The slices under one function that make one cause. */
struct part {
    uint64_t key;
    struct slice_sums sums;
    double typical_ns;
};
typedef ARRAY(struct part) part_array;

static bool takes_part(const struct search *search, const struct slice *slice)
{
    return slice->state == search->state && slice->ns > 0 &&
           frame_profile_takes(search->comparison->slow, slice->track, search->tracks);
}

static void fill_tree(struct search *search)
{
    const struct comparison *comparison = search->comparison;
    array_each (slice, &comparison->slow->slices)
        if (takes_part(search, slice))
            stack_tree_node(&search->tree, slice->path)->total += slice->ns;
    if (!search->tree.nodes.count)
        return;
    each_usual_time (usual, comparison, search->tracks) {
        struct function_node *node = stack_tree_node(&search->tree, usual->path);
        node->seen += usual->seen_ns;
        node->typical += usual->state == search->state ? usual->amount : 0;
    }
}

/* The outermost function only starts the thread. */
static bool is_within_own_code(const struct stack_tree *tree, const struct function_node *node)
{
    while (node->parent && tree->paths->functions.all.items[node->path].is_system)
        node = &tree->nodes.items[node->parent];
    return node->parent;
}

/* Frames that are far shorter than the time between samples may have none at all. Their thread still ran
 * something, so then no function counts as new, or the outermost would take the blame. */
static void doubt_novelty_without_stacks(struct stack_tree *tree)
{
    bool has_own_code = false;
    array_each (node, &tree->nodes) {
        if ((node->seen > 0 || node->has_other_uses) && is_within_own_code(tree, node))
            return;
        has_own_code |= node->parent && !tree->paths->functions.all.items[node->path].is_system;
    }
    array_each (node, &tree->nodes)
        node->has_other_uses |= has_own_code;
}

static struct part *find_part(const part_array *parts, uint64_t key)
{
    array_each (part, parts)
        if (part->key == key)
            return part;
    return NULL;
}

static void add_to_part(part_array *parts, uint64_t key, const struct search *search,
                        const struct slice *slice)
{
    if (!find_part(parts, key))
        array_push(parts, (struct part){.key = key});
    slice_sums_add(&find_part(parts, key)->sums, search->comparison->paths, slice, slice->ns);
}

static double excess_of(const struct part *part)
{
    return part->sums.ns - part->typical_ns;
}

static bool are_one_cause(const struct paths *functions, const struct culprit *a, const struct culprit *b)
{
    const struct path *paths = functions->all.items;
    return a->track == b->track && a->kind == b->kind && a->state == b->state && a->state != TIME_PREEMPTED &&
           paths[a->function.path].name == paths[b->function.path].name &&
           (a->kind != CAUSE_BLOCKED || paths[a->leaf].name == paths[b->leaf].name);
}

/* A function is one cause, by whatever ways it was called. */
static void add_cause(const struct search *search, struct cause cause)
{
    array_each (earlier, search->causes) {
        const struct culprit *a = &earlier->culprit, *b = &cause.culprit;
        if (!are_one_cause(&search->comparison->paths->functions, a, b))
            continue;
        struct cause merged = a->excess_ns >= b->excess_ns ? *earlier : cause;
        merged.culprit.excess_ns = a->excess_ns + b->excess_ns;
        merged.culprit.object.waits = a->object.waits + b->object.waits;
        merged.samples = earlier->samples + cause.samples;
        merged.typical_samples = earlier->typical_samples + cause.typical_samples;
        *earlier = merged;
        return;
    }
    array_push(search->causes, cause);
}

/* Time without a stack may be any of that which typical frames have with one. */
static double bounded_excess(const struct search *search, const struct part *part)
{
    const struct function_node *root = search->tree.nodes.items;
    uint32_t path = part->sums.longest->path;
    bool has_stack = search->comparison->paths->functions.all.items[path].depth > 1;
    return has_stack ? excess_of(part) : MIN(excess_of(part), root->total - root->typical);
}

/* Where the scheduler says that the frame ran longer, even one sample in a new function tells where, unless
 * the frame's usual work might as well have given it. How often that turns up a new stack is told by the
 * stacks that typical frames have only once. */
static bool is_beyond_chance(const struct search *search, const struct cause *cause)
{
    const struct comparison *comparison = search->comparison;
    if (cause->culprit.state != TIME_RUNNING || cause->culprit.function.manner != MANNER_NEW ||
        search->tracks != OWN_TRACK || !comparison->paths->has_waits)
        return false;
    double samples = 1, singles = 1, frames = (double)comparison->typical->sampled_count;
    each_usual_time (usual, comparison, OWN_TRACK) {
        samples += usual->state == TIME_RUNNING ? usual->count * frames : 0;
        singles += usual->state == TIME_RUNNING && usual->count * frames < 1.5;
    }
    const struct function_node *root = search->tree.nodes.items;
    double excess_ns = root->total - root->typical;
    return 2 * excess_ns >= (double)comparison_excess_ns(comparison) && samples >= MIN_TYPICAL_SAMPLES &&
           singles / samples * root->typical <= MOST_CHANCE * excess_ns;
}

static void blame_part(const struct search *search, uint32_t position, const struct part *part,
                       double excess_ns, struct cause cause)
{
    const struct comparison *comparison = search->comparison;
    struct culprit *culprit = &cause.culprit;
    slice_sums_describe(&part->sums, comparison->paths, culprit);
    const struct function_node *node = &search->tree.nodes.items[position];
    if (culprit->state == TIME_RUNNING && 100 * excess_ns >= BULK_PERCENT * node->claimed)
        find_common_leaf(culprit, &search->tree, position, &part->sums);
    name_culprit(culprit, &search->tree, culprit->leaf ? position : 0);
    culprit->excess_ns = llround(excess_ns);
    culprit->zone = slice_sums_zone(&part->sums, &comparison->paths->zones, search->by_zone);
    /* A graphics call was timed, so its samples need only tell who made it. */
    cause.is_beyond_chance =
        is_beyond_chance(search, &cause) || (part->sums.longest->is_in_graphics_call &&
                                             culprit->function.manner == MANNER_NEW && culprit->activity);
    if (!follow_gpu(comparison, &part->sums, &cause))
        follow_waits(comparison, &part->sums, &cause);
    add_cause(search, cause);
}

static void free_parts(part_array *parts)
{
    array_each (part, parts)
        slice_sums_free(&part->sums);
    array_free(parts);
}

static void blame_function(const struct search *search, uint32_t position)
{
    const struct comparison *comparison = search->comparison;
    const struct profile_paths *paths = comparison->paths;
    part_array parts = {0};
    struct cause cause = {0};
    array_each (slice, &comparison->slow->slices) {
        if (takes_part(search, slice) && stack_tree_answers_for(&search->tree, position, slice->path)) {
            add_to_part(&parts, slice_part(paths, slice->path, slice->state, slice->kind), search, slice);
            cause.samples++;
        }
    }
    each_usual_time (usual, comparison, search->tracks) {
        if (usual->state != search->state || !stack_tree_answers_for(&search->tree, position, usual->path))
            continue;
        struct part *part = find_part(&parts, slice_part(paths, usual->path, usual->state, usual->kind));
        if (part)
            part->typical_ns += usual->amount;
        cause.typical_samples += (float)usual->count;
    }
    double largest_ns = 0;
    array_each (part, &parts)
        largest_ns = MAX(largest_ns, bounded_excess(search, part));
    /* A stray sample of another kind is no cause of its own. */
    double least_ns =
        MAX(search->least_ns, search->state == TIME_RUNNING ? 1.5 * (double)paths->period_ns : 0);
    array_each (part, &parts) {
        double excess_ns = bounded_excess(search, part);
        if (excess_ns >= least_ns || (excess_ns == largest_ns && 2 * excess_ns >= search->least_ns))
            blame_part(search, position, part, excess_ns, cause);
    }
    free_parts(&parts);
}

/* Processes or threads of one name are one rival. */
static uint64_t rival_of(const struct capture *capture, const struct slice *slice)
{
    struct wait_object object = wait_object_of(capture, slice->label);
    if (object.type)
        return map_key(object.type, object.name);
    return slice->other_track ? map_key(OBJECT_TYPES, capture->tracks.items[slice->other_track].is.name) : 0;
}

/* Each rival is one cause, whatever it interrupted, and the function only says where most of that was. Those
 * that took little are one cause with the unknown ones. */
static void blame_rivals(const struct search *search)
{
    const struct comparison *comparison = search->comparison;
    const struct function_node *root = search->tree.nodes.items;
    double share = 1 - root->typical / root->total;
    part_array rivals = {0}, parts = {0};
    array_each (slice, &comparison->slow->slices)
        if (takes_part(search, slice))
            add_to_part(&rivals, rival_of(comparison->paths->zones.capture, slice), search, slice);
    array_each (slice, &comparison->slow->slices) {
        uint64_t key = takes_part(search, slice) ? rival_of(comparison->paths->zones.capture, slice) : 0;
        if (takes_part(search, slice))
            add_to_part(&parts, share * find_part(&rivals, key)->sums.ns >= search->least_ns ? key : 0,
                        search, slice);
    }
    array_each (part, &parts) {
        if (share * part->sums.ns < search->least_ns)
            continue;
        struct cause cause = {.culprit.excess_ns = llround(share * part->sums.ns)};
        struct culprit *culprit = &cause.culprit;
        slice_sums_describe(&part->sums, comparison->paths, culprit);
        name_culprit(culprit, &search->tree, stack_tree_find(&search->tree, culprit->leaf)->named);
        culprit->function.manner = MANNER_UNKNOWN;
        culprit->zone = slice_sums_zone(&part->sums, &comparison->paths->zones, search->by_zone);
        if (!part->key)
            culprit->object = (struct object_finding){0};
        else if (!culprit->object.type)
            follow_waits(comparison, &part->sums, &cause);
        add_cause(search, cause);
    }
    free_parts(&rivals);
    free_parts(&parts);
}

/* Functions with too few samples to convince leave them to their caller. If the whole frame has few, each
 * keeps its own, to be pooled with those of other spikes. */
static double least_sampled(const struct search *search)
{
    double period_ns = (double)search->comparison->paths->period_ns, excess_ns = 0;
    array_each (node, &search->tree.nodes)
        excess_ns += node->total - node->typical;
    if (search->state != TIME_RUNNING)
        return 0;
    return period_ns * (excess_ns >= 2 * CONVINCING_SAMPLES * period_ns ? CONVINCING_SAMPLES : 0.5);
}

static void run_search(struct search *search)
{
    fill_tree(search);
    if (!search->tree.nodes.count)
        return;
    other_uses_note(&search->tree, search->comparison, search->tracks);
    if (search->tracks == OWN_TRACK)
        doubt_novelty_without_stacks(&search->tree);
    stack_tree_name(&search->tree, MAX(search->least_ns, least_sampled(search)));
    if (search->state == TIME_PREEMPTED)
        blame_rivals(search);
    for (uint32_t at = 0; search->state != TIME_PREEMPTED && at < search->tree.nodes.count; at++)
        if (search->tree.nodes.items[at].claimed >= search->least_ns)
            blame_function(search, at);
    stack_tree_free(&search->tree);
}

void blame_stacks(const struct comparison *comparison, const cause_array *by_zone, cause_array *causes)
{
    double least_ns = (double)comparison_excess_ns(comparison) / MIN_SHARE_DIVISOR;
    u32_array parts = {0};
    if (comparison->typical->sampled_count)
        comparison_list_tracks(comparison, &parts);
    array_each (tracks, &parts)
        for (enum time_state state = 0; state < TIME_STATES; state++)
            run_search(&(struct search){
                comparison, by_zone, *tracks, state, least_ns, {.paths = comparison->paths}, causes});
    array_free(&parts);
    array_sort(causes, compare_causes);
}
