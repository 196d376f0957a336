#include "analysis/why/other_uses.h"

#include "analysis/query/walk_entries.h"
#include "capture/codec/totals.h"

#define MIN_SHARE 0.02
#define PLAIN_SHARE 0.3

enum {
    MIN_SAMPLES = 3
};

static void add_time(struct profile_paths *paths, uint32_t stack, enum entry_state state, int64_t ns)
{
    uint32_t path = profile_path(paths, stack);
    array_extend(&paths->run_ns, paths->functions.all.count);
    paths->run_ns.items[path].self += state == STATE_UNSEEN ? 0 : (double)ns;
}

static void take_sample(void *paths, const struct entry *sample, uint32_t zone)
{
    (void)zone;
    add_time(paths, sample->stack, sample->state, sample->weight);
}

void other_uses_gather(struct profile_paths *paths, const struct selection *selection,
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

static struct run_time time_in_run(const struct profile_paths *paths, uint32_t path)
{
    return path < paths->run_ns.count ? paths->run_ns.items[path] : (struct run_time){0};
}

/* A nameless function may be a dispatcher in any program. Others must show it plainly, or what a load or a
 * save happens to spend its time on would make several causes of it. */
static double least_share(const struct profile_paths *paths, uint32_t path)
{
    const struct path_facts *facts = facts_of(paths, path);
    bool is_nameless = facts->role == ROLE_INTERPRETER || (!facts->is_named && facts->role == ROLE_NONE);
    return paths->has_sparse_frames || is_nameless ? MIN_SHARE : PLAIN_SHARE;
}

void other_uses_note(struct stack_tree *tree, const struct comparison *comparison, uint32_t tracks)
{
    const struct profile_paths *paths = comparison->paths;
    if (!paths->run_ns.count)
        return;
    /* Here `total` is the slow frame's sampled time, and `seen` the run's time in what that frame did too. */
    struct stack_tree slow = {.paths = tree->paths};
    array_each (slice, &comparison->slow->slices) {
        if (!frame_profile_takes(comparison->slow, slice->track, tracks) ||
            !frame_profile_holds_whole(comparison->slow, slice))
            continue;
        struct function_node *node = stack_tree_node(&slow, slice->path);
        node->total += slice->state == TIME_RUNNING ? slice->ns : 0;
        node->seen = time_in_run(paths, slice->path).self;
    }
    double least_ns = MIN_SAMPLES * (double)paths->period_ns;
    for (size_t at = slow.nodes.count; at-- > 1;) {
        struct function_node *node = &slow.nodes.items[at], *parent = &slow.nodes.items[node->parent];
        struct run_time run = time_in_run(paths, node->path);
        double all_ns = run.self + run.below;
        parent->total += node->total;
        parent->seen += all_ns;
        /* A few samples in the slow frame miss some of a function's usual parts by chance. */
        double share = MAX(node->total > 0 ? least_ns / node->total : 0, least_share(paths, node->path));
        node->has_other_uses |=
            all_ns - node->seen >= MAX(least_ns, MIN(share, 0.75) * (all_ns - node->total));
        parent->has_other_uses |= node->has_other_uses && !paths->functions.all.items[node->path].is_system;
        if (map_get(&tree->index, node->path))
            stack_tree_node(tree, node->path)->has_other_uses = node->has_other_uses;
    }
    stack_tree_free(&slow);
}
