#include "analysis/other_uses.h"

#include "analysis/walk_entries.h"
#include "capture/totals.h"

#define LEAST_SHARE 0.02

enum {
    LEAST_SAMPLES = 3
};

static void add_time(struct ledger_paths *paths, uint32_t stack, enum entry_state state, int64_t ns)
{
    uint32_t path = stack_path(&paths->stacks, ROOT_PATH, stack);
    array_extend(&paths->run_ns, paths->functions.all.count);
    paths->run_ns.items[path].self += state == STATE_UNSEEN ? 0 : (double)ns;
}

static void take_sample(void *paths, const struct entry *sample, uint32_t zone)
{
    (void)zone;
    add_time(paths, sample->stack, sample->state, sample->weight);
}

void other_uses_gather(struct ledger_paths *paths, const struct selection *selection,
                       const interval_array *windows)
{
    struct capture *capture = selection->capture;
    const struct capture_series *samples = capture_find_series(capture, "samples");
    if (!samples)
        return;
    total_row_array rows = {0};
    array_each (block, &capture->totals) {
        if (block->series != samples - capture->series.items + 1)
            continue;
        capture_load_totals(capture, block, &rows);
        array_each (row, &rows)
            add_time(paths, row->of.stack, row->of.state, row->amount);
    }
    array_free(&rows);
    if (!paths->run_ns.count)
        walk_entries(&(struct entry_walk){capture, samples, windows, NULL, take_sample, .context = paths});
    for (size_t path = paths->run_ns.count; path-- > 1;)
        paths->run_ns.items[paths->functions.all.items[path].parent].below +=
            paths->run_ns.items[path].self + paths->run_ns.items[path].below;
}

static struct run_time time_in_run(const struct ledger_paths *paths, uint32_t path)
{
    return path < paths->run_ns.count ? paths->run_ns.items[path] : (struct run_time){0};
}

void other_uses_note(struct stack_tree *tree, const struct comparison *comparison, uint32_t tracks)
{
    const struct ledger_paths *paths = comparison->paths;
    if (!paths->run_ns.count)
        return;
    /* Here `total` is the slow frame's sampled time, and `seen` the run's time in what that frame did too. */
    struct stack_tree slow = {.paths = tree->paths};
    array_each (piece, &comparison->slow->pieces) {
        if (!ledger_takes(comparison->slow, piece->track, tracks) ||
            !ledger_holds_whole(comparison->slow, piece))
            continue;
        struct function_node *node = stack_tree_node(&slow, piece->path);
        node->total += piece->activity == ACTIVITY_RUNNING ? piece->ns : 0;
        node->seen = time_in_run(paths, piece->path).self;
    }
    double least_ns = LEAST_SAMPLES * (double)paths->period_ns;
    for (size_t at = slow.nodes.count; at-- > 1;) {
        const struct function_node *node = &slow.nodes.items[at];
        struct run_time run = time_in_run(paths, node->path);
        double all_ns = run.self + run.below;
        slow.nodes.items[node->parent].total += node->total;
        slow.nodes.items[node->parent].seen += all_ns;
        /* A few samples in the slow frame miss some of a function's usual parts by chance. */
        double share = MAX(node->total > 0 ? least_ns / node->total : 0, LEAST_SHARE);
        if (map_get(&tree->index, node->path))
            stack_tree_node(tree, node->path)->has_other_uses =
                all_ns - node->seen >= MAX(least_ns, MIN(share, 0.75) * (all_ns - node->total));
    }
    stack_tree_free(&slow);
}
