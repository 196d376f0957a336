#include "analysis/stack_blame.h"

#include "analysis/behind.h"
#include "analysis/other_uses.h"
#include "analysis/piece_sums.h"
#include "analysis/stack_tree.h"

/* Samples are few, but the scheduler knows exactly how long the thread ran. */
static double running_scale(const struct comparison *comparison, uint32_t tracks)
{
    const struct ledger *slow = comparison->slow;
    double sampled_ns = 0, running_ns = (double)slow->frame->duration_ns;
    array_each (piece, &slow->pieces) {
        if (ledger_takes(slow, piece->track, tracks)) {
            sampled_ns += piece->activity == ACTIVITY_RUNNING ? piece->ns : 0;
            running_ns -= piece->activity == ACTIVITY_RUNNING ? 0 : piece->ns;
        }
    }
    if (tracks != OWN_TRACK || !comparison->paths->has_waits || sampled_ns <= 0)
        return 1;
    return MIN(MAX(running_ns, 0), sampled_ns + 2 * (double)comparison->paths->period_ns) / sampled_ns;
}

struct search {
    const struct comparison *comparison;
    const cause_array *by_zone;
    uint32_t tracks;
    enum activity activity;
    double scale;
    struct stack_tree tree;
};

static bool takes_part(const struct search *search, const struct ledger *ledger, const struct piece *piece)
{
    return piece->activity == search->activity && piece->ns > 0 &&
           ledger_takes(ledger, piece->track, search->tracks);
}

static void fill_tree(struct search *search)
{
    const struct comparison *comparison = search->comparison;
    array_each (piece, &comparison->slow->pieces)
        if (takes_part(search, comparison->slow, piece))
            stack_tree_node(&search->tree, piece->path)->total += piece->ns * search->scale;
    for (size_t i = 0; search->tree.nodes.count && i < comparison->typical_count; i++) {
        const struct ledger *ledger = comparison->typical[i];
        array_each (piece, &ledger->pieces) {
            if (!ledger_takes(ledger, piece->track, search->tracks) || piece->ns <= 0)
                continue;
            struct function_node *node = stack_tree_node(&search->tree, piece->path);
            node->seen +=
                ledger_holds_whole(ledger, piece) ? piece->ns / (double)comparison->typical_count : 0;
            node->typical +=
                takes_part(search, ledger, piece) ? piece->ns / (double)comparison->typical_count : 0;
        }
    }
}

/* The outermost function only starts the thread. */
static bool is_within_own_code(const struct stack_tree *tree, const struct function_node *node)
{
    while (node->parent && tree->paths->all.items[node->path].is_system)
        node = &tree->nodes.items[node->parent];
    return node->parent;
}

/* Frames that are far shorter than the time between samples may have none at all. Their thread still ran
 * something, so then no function counts as new, or the outermost would take the blame. */
static void doubt_novelty_without_stacks(struct stack_tree *tree)
{
    array_each (node, &tree->nodes)
        if ((node->seen > 0 || node->has_other_uses) && is_within_own_code(tree, node))
            return;
    array_each (node, &tree->nodes)
        node->has_other_uses = true;
}

static bool belongs_to(struct search *search, const struct ledger *ledger, const struct piece *piece,
                       uint32_t position)
{
    return takes_part(search, ledger, piece) &&
           (search->activity == ACTIVITY_PREEMPTED ||
            stack_tree_node(&search->tree, piece->path)->named == position);
}

static struct cause describe(struct search *search, uint32_t position)
{
    const struct comparison *comparison = search->comparison;
    struct piece_sums sums = {0};
    struct cause cause = {.is_sampled = search->activity == ACTIVITY_RUNNING};
    array_each (piece, &comparison->slow->pieces)
        if (belongs_to(search, comparison->slow, piece, position))
            piece_sums_add(&sums, piece, piece->ns);
    for (size_t i = 0; i < comparison->typical_count; i++) {
        array_each (piece, &comparison->typical[i]->pieces) {
            if (belongs_to(search, comparison->typical[i], piece, position)) {
                sums.kinds_ns[piece->kind] -= piece->ns / (double)comparison->typical_count;
                cause.typical_samples += 1 / (double)comparison->typical_count;
            }
        }
    }
    cause.samples = (double)sums.count;
    stack_tree_describe(&search->tree, position, &cause.culprit);
    piece_sums_describe(&sums, &cause.culprit);
    cause.culprit.zone = piece_sums_zone(&sums, &comparison->paths->zones, search->by_zone);
    if (sums.count)
        find_behind(comparison, &sums, &cause);
    piece_sums_free(&sums);
    return cause;
}

static void add_cause(const struct paths *functions, cause_array *causes, struct cause cause)
{
    array_each (earlier, causes) {
        const struct culprit *a = &earlier->culprit, *b = &cause.culprit;
        if (a->track != b->track || a->kind != b->kind ||
            functions->all.items[a->function.path].name != functions->all.items[b->function.path].name)
            continue;
        struct cause merged = a->excess_ns >= b->excess_ns ? *earlier : cause;
        merged.culprit.excess_ns = a->excess_ns + b->excess_ns;
        merged.samples = earlier->samples + cause.samples;
        merged.typical_samples = earlier->typical_samples + cause.typical_samples;
        *earlier = merged;
        return;
    }
    if (cause.culprit.track)
        array_push(causes, cause);
}

/* The scheduler is one cause, whatever it interrupted, and the function only says where most of that was. */
static void blame_scheduler(struct search *search, double least, cause_array *causes)
{
    const struct function_node *nodes = search->tree.nodes.items;
    if (nodes[0].total - nodes[0].typical < least)
        return;
    struct cause cause = describe(search, stack_tree_largest_claim(&search->tree));
    cause.culprit.excess_ns = (int64_t)(nodes[0].total - nodes[0].typical);
    cause.culprit.function.manner = MANNER_UNKNOWN;
    array_push(causes, cause);
}

/* Functions with too few samples to convince leave them to their caller. If the whole frame has few, each
 * keeps its own, to be pooled with those of other spikes. */
static double least_sampled(const struct search *search)
{
    double period_ns = (double)search->comparison->paths->period_ns, excess_ns = 0;
    array_each (node, &search->tree.nodes)
        excess_ns += node->total - node->typical;
    if (search->activity != ACTIVITY_RUNNING)
        return 0;
    return period_ns * (excess_ns >= 2 * CONVINCING_SAMPLES * period_ns ? CONVINCING_SAMPLES : 0.5);
}

void blame_stacks(const struct comparison *comparison, const cause_array *by_zone, cause_array *causes)
{
    const struct paths *functions = &comparison->paths->functions;
    double least =
        (double)(comparison->slow->frame->duration_ns - comparison->typical_ns) / LEAST_SHARE_DIVISOR;
    u32_array parts = {0};
    if (least > 0 && comparison->typical_count)
        comparison_list_tracks(comparison, &parts);
    array_each (tracks, &parts) {
        for (enum activity activity = 0; activity < ACTIVITIES; activity++) {
            struct search search = {comparison,
                                    by_zone,
                                    *tracks,
                                    activity,
                                    activity == ACTIVITY_RUNNING ? running_scale(comparison, *tracks) : 1,
                                    {.paths = functions}};
            fill_tree(&search);
            other_uses_note(&search.tree, comparison, *tracks);
            if (*tracks == OWN_TRACK)
                doubt_novelty_without_stacks(&search.tree);
            stack_tree_name(&search.tree, MAX(least, least_sampled(&search)));
            if (activity == ACTIVITY_PREEMPTED)
                blame_scheduler(&search, least, causes);
            for (uint32_t at = 0; activity != ACTIVITY_PREEMPTED && at < search.tree.nodes.count; at++)
                if (search.tree.nodes.items[at].claimed >= least)
                    add_cause(functions, causes, describe(&search, at));
            stack_tree_free(&search.tree);
        }
    }
    array_free(&parts);
    array_sort(causes, compare_causes);
}
