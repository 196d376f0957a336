/* Adds what a worker has found to the tallies. That takes time for each node, under the lock, so it waits for
 * the worker's last job unless the tree grows too large. */
#include "analysis/stats/worker.h"

void worker_prepare_roll_up(struct worker *worker)
{
    if (worker->roll_up.nodes.count == worker->nodes.count)
        return;
    frame_sums_hand_in(worker);
    roll_up_copy_tree(&worker->roll_up, worker);
}

/* A call of a zone is its own alone, but an entry belongs to every function on its stack. */
static void give_calls(struct worker *worker, uint32_t node)
{
    struct tallies *target = worker->measure->target;
    struct call_sums calls = worker->calls.count ? worker->calls.items[node] : (struct call_sums){0};
    struct distribution distribution =
        worker->call_distributions.count ? worker->call_distributions.items[node] : (struct distribution){0};
    for (unsigned flags = TAKES_SUBTREE | TAKES_OWN_PART; (calls.count || distribution.length) && node;
         node = worker->measure->series ? worker->nodes.items[node].parent : NO_NODE) {
        const struct node_view *view = &worker->views.items[node];
        for (uint32_t at = 0; at < view->link_count; at++) {
            const struct link *link = &worker->links.items[view->first_link + at];
            if (!(link->flags & flags))
                continue;
            if (calls.count)
                tallies_add_calls(target, link->row, calls);
            if (distribution.length)
                distribution_merge(tallies_change_distribution(target, link->row, OF_CALLS), &worker->scratch,
                                   &distribution);
        }
        flags = view->is_hidden ? flags : TAKES_SUBTREE;
    }
}

static void hand_in_calls(struct worker *worker)
{
    array_each (distribution, &worker->call_distributions)
        distribution_shorten(distribution, &worker->scratch);
    pthread_mutex_lock(&worker->measure->lock);
    for (uint32_t node = 0; node < worker->nodes.count; node++)
        give_calls(worker, node);
    pthread_mutex_unlock(&worker->measure->lock);
}

static void hand_in_sums(struct worker *worker, enum pair_kind kind)
{
    struct measure *measure = worker->measure;
    struct roll_up *roll_up = &worker->roll_up;
    for (uint32_t node = 0; node < worker->sums[kind].count; node++) {
        sum_pair pair = worker->sums[kind].items[node];
        if (pair[AMOUNT] || pair[COUNT])
            roll_up_add(roll_up, node, pair);
    }
    roll_up_fill_slots(roll_up, kind);
    pthread_mutex_lock(&measure->lock);
    array_each (slot, &roll_up->filled) {
        struct slot_rows rows = roll_up->rows.items[*slot];
        slot_add_to_row(&roll_up->sums.items[*slot], kind, measure->target, rows.row);
        if (rows.cell)
            slot_add_to_row(&roll_up->sums.items[*slot], kind, measure->target, rows.cell);
    }
    pthread_mutex_unlock(&measure->lock);
}

static void forget_tree(struct worker *worker)
{
    trie_free(&worker->nodes);
    array_free(&worker->views);
    array_free(&worker->links);
    array_free(&worker->trail);
    array_free(&worker->innermost_of_name);
    map_free(&worker->roots);
    map_free(&worker->of_stack);
    map_free(&worker->of_path);
    paths_free(&worker->paths);
    array_free(&worker->calls);
    distributions_free(&worker->call_distributions);
    for (enum pair_kind kind = 0; kind < PAIR_KINDS; kind++)
        array_free(&worker->sums[kind]);
    roll_up_free(&worker->roll_up);
}

void worker_hand_in(struct worker *worker)
{
    worker_prepare_roll_up(worker);
    if (worker->measure->wants_calls)
        hand_in_calls(worker);
    for (enum pair_kind kind = 0; worker->nodes.count && kind < PAIR_KINDS; kind++)
        hand_in_sums(worker, kind);
    frame_sums_hand_in(worker);
    forget_tree(worker);
}
