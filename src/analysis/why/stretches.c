#include "analysis/why/stretches.h"

#include "analysis/why/culprit_naming.h"

enum {
    IDLE_THOUSANDTHS = 200
};

bool track_slices_next(const struct frame_profile *profile, struct track_slices *run)
{
    if (!profile->slices.count || run->end > array_last(&profile->slices))
        return false;
    run->first = run->end = run->end ?: profile->slices.items;
    while (run->end <= array_last(&profile->slices) && run->end->track == run->first->track)
        run->end++;
    return true;
}

double slice_time_within(const struct slice *slice, struct interval window)
{
    if (slice->state == TIME_RUNNING)
        return slice->start_ns >= window.start_ns && slice->start_ns <= window.end_ns ? slice->ns : 0;
    double ns = (double)MAX(MIN(slice->end_ns, window.end_ns) - MAX(slice->start_ns, window.start_ns), 0);
    return slice->stands_for_others && ns > 0 ? slice->ns : MIN(ns, slice->ns);
}

double track_slices_time(struct track_slices run, struct interval window)
{
    double ns = 0;
    for (const struct slice *slice = run.first; slice < run.end; slice++)
        ns += slice_time_within(slice, window);
    return ns;
}

bool slice_is_idle(const struct comparison *comparison, const struct slice *slice)
{
    return slice->state == TIME_BLOCKED &&
           map_get(&comparison->typical->waiting_shares, slice->path) > IDLE_THOUSANDTHS;
}

struct stretch stretch_of(const struct slice_sums *sums, const struct culprit *culprit,
                          struct interval window)
{
    const struct slice *longest = sums->longest;
    /* Of many short waits or samples, none stands for the whole. */
    bool is_one_wait = longest->state != TIME_RUNNING && 100 * longest->ns >= BULK_PERCENT * sums->ns;
    return (struct stretch){*culprit,
                            longest,
                            {MAX(is_one_wait ? longest->start_ns : sums->start_ns, window.start_ns),
                             MIN(is_one_wait ? longest->end_ns : sums->end_ns, window.end_ns)},
                            .is_one_wait = is_one_wait};
}

struct examining {
    const struct comparison *comparison;
    struct track_slices run;
    struct interval window;
    enum examination examination;
    struct stack_tree tree;
    uint32_t position;
};

static double counted_ns(const struct examining *examining, const struct slice *slice)
{
    if (examining->examination == EXAMINE_RUNNING && slice->state != TIME_RUNNING)
        return 0;
    return examining->examination == EXAMINE_BUSY && slice_is_idle(examining->comparison, slice)
               ? 0
               : slice_time_within(slice, examining->window);
}

/* All threads of typical frames tell which functions are new and which are shared. */
static void name_main_function(struct examining *examining)
{
    struct stack_tree *tree = &examining->tree;
    for (const struct slice *slice = examining->run.first; slice < examining->run.end; slice++)
        if (counted_ns(examining, slice) > 0)
            stack_tree_node(tree, slice->path)->total += counted_ns(examining, slice);
    for (int is_own = 0; is_own < 2; is_own++)
        array_each (usual, &examining->comparison->typical->times[is_own])
            stack_tree_node(tree, usual->path)->seen += usual->seen_ns;
    stack_tree_name(tree, (double)(examining->window.end_ns - examining->window.start_ns) / 4);
    examining->position = stack_tree_largest_claim(tree);
}

static bool is_in_main_function(const struct examining *examining, const struct slice *slice)
{
    return stack_tree_answers_for(&examining->tree, examining->position, slice->path);
}

static uint64_t part_of(const struct examining *examining, const struct slice *slice)
{
    return slice_part(examining->comparison->paths, slice->path, slice->state, slice->kind);
}

static uint64_t main_part(const struct examining *examining)
{
    struct map numbers = {0};
    ARRAY(double) times_ns = {0};
    uint64_t main = 0;
    double most_ns = 0;
    for (const struct slice *slice = examining->run.first; slice < examining->run.end; slice++) {
        if (!is_in_main_function(examining, slice))
            continue;
        uint64_t part = part_of(examining, slice);
        uint32_t number = map_get(&numbers, part) ?: (uint32_t)times_ns.count + 1;
        map_put(&numbers, part, number);
        array_extend(&times_ns, number);
        double ns = times_ns.items[number - 1] += counted_ns(examining, slice);
        main = ns > most_ns ? part : main;
        most_ns = MAX(most_ns, ns);
    }
    map_free(&numbers);
    array_free(&times_ns);
    return main;
}

static struct stretch describe(const struct examining *examining)
{
    const struct profile_paths *paths = examining->comparison->paths;
    struct slice_sums sums = {0};
    uint64_t part = main_part(examining);
    int64_t last_seen_ns = 0, last_ready_ns = 0;
    for (const struct slice *slice = examining->run.first; slice < examining->run.end; slice++) {
        if (!is_in_main_function(examining, slice))
            continue;
        if (counted_ns(examining, slice) > 0 && part_of(examining, slice) == part)
            slice_sums_add(&sums, paths, slice, counted_ns(examining, slice));
        /* What comes after a gap is another turn at it. */
        if (slice->state == TIME_RUNNING &&
            slice->start_ns <= MAX(last_seen_ns, examining->window.end_ns) + 2 * paths->period_ns)
            last_seen_ns = slice->start_ns;
        if (slice->state == TIME_PREEMPTED && slice->end_ns <= examining->window.end_ns)
            last_ready_ns = slice->end_ns;
    }
    struct stretch stretch = {.culprit = {examining->run.first->track, .state = TIME_UNKNOWN}};
    if (sums.count) {
        struct culprit culprit = {
            .excess_ns = MIN((int64_t)sums.ns, examining->window.end_ns - examining->window.start_ns)};
        slice_sums_describe(&sums, paths, &culprit);
        if (culprit.kind == CAUSE_CPU)
            find_common_leaf(&culprit, &examining->tree, examining->position, &sums);
        name_culprit(&culprit, &examining->tree, culprit.leaf ? examining->position : 0);
        culprit.zone = slice_sums_zone(&sums, &paths->zones, NULL);
        stretch = stretch_of(&sums, &culprit, examining->window);
        stretch.usual_ns = examining->tree.nodes.items[examining->position].seen;
        stretch.last_seen_ns = last_seen_ns;
        stretch.last_ready_ns = last_ready_ns;
    }
    slice_sums_free(&sums);
    return stretch;
}

struct stretch thread_examine(const struct comparison *comparison, uint32_t track, struct interval window,
                              enum examination examination)
{
    struct examining examining = {comparison, .window = window, .examination = examination,
                                  .tree.paths = comparison->paths};
    do {
        if (!track_slices_next(comparison->slow, &examining.run))
            return (struct stretch){.culprit = {track, .state = TIME_UNKNOWN}};
    } while (examining.run.first->track != track);
    name_main_function(&examining);
    struct stretch stretch = describe(&examining);
    stack_tree_free(&examining.tree);
    return stretch;
}
