#include "analysis/check/budget.h"

#include "analysis/check/budget_name.h"
#include "analysis/check/frame_walk.h"
#include "analysis/query/percentile.h"
#include "analysis/query/walk.h"
#include "base/error.h"
#include "capture/read/series_reader.h"

#include <errno.h>

enum standing {
    STANDS_ELSEWHERE,
    STANDS_BELOW, /* the name is on the path */
    STANDS_AT,    /* the path ends with it */
};

struct named_paths {
    struct paths paths;
    ARRAY(uint8_t) standings;
};

struct measuring {
    const struct budget *budget;
    const struct selection *selection;
    uint32_t name;
    struct named_paths zones, functions;
    bool is_zone, has_run, has_allocated;
    i64_array values; /* by frame, or by call */
    i64_array by_stack;
};

static bool is_of_heap(const struct budget *budget)
{
    return budget->quantity == QUANTITY_ALLOCS || budget->quantity == QUANTITY_BYTES;
}

static enum standing standing_of(const struct measuring *measuring, struct named_paths *tree, uint32_t path)
{
    while (tree->standings.count <= path) {
        const struct path *next = &tree->paths.all.items[tree->standings.count];
        bool is_below = next->depth && tree->standings.items[next->parent] >= STANDS_BELOW;
        array_push(&tree->standings, next->name == measuring->name ? STANDS_AT
                                     : is_below                    ? STANDS_BELOW
                                                                   : STANDS_ELSEWHERE);
    }
    return tree->standings.items[path];
}

static void take_time(struct measuring *measuring, struct named_paths *tree, const struct share *share)
{
    enum budget_quantity quantity = measuring->budget->quantity;
    enum standing standing = standing_of(measuring, tree, share->path);
    if (standing < STANDS_BELOW)
        return;
    measuring->has_run = true;
    int64_t *value = &measuring->values.items[share->frame];
    if (quantity == QUANTITY_CALLS)
        *value += standing == STANDS_AT ? share->count : 0;
    else if (!is_of_heap(measuring->budget) && (share->weight || share->count))
        *value = MAX(*value, 0) + (quantity == QUANTITY_TIME || standing == STANDS_AT ? share->weight : 0);
}

static void take_zone(void *context, const struct share *share)
{
    take_time(context, &((struct measuring *)context)->zones, share);
}

static void take_sample(void *context, const struct share *share)
{
    take_time(context, &((struct measuring *)context)->functions, share);
}

static void take_allocation(void *context, const struct share *share)
{
    struct measuring *measuring = context;
    if (measuring->name &&
        (measuring->is_zone ? standing_of(measuring, &measuring->zones, share->zone)
                            : standing_of(measuring, &measuring->functions, share->path)) < STANDS_BELOW)
        return;
    int64_t amount = measuring->budget->quantity == QUANTITY_BYTES ? share->weight : share->count;
    measuring->has_run = measuring->has_allocated = true;
    measuring->values.items[share->frame] += amount;
    array_extend(&measuring->by_stack, share->path + 1);
    measuring->by_stack.items[share->path] += amount;
}

static void take_call(void *context, const struct whole_zone *zone)
{
    struct measuring *measuring = context;
    if (capture_site(measuring->selection->capture, zone->site).name == measuring->name &&
        intervals_touch(&measuring->selection->windows, zone->start_ns, zone->start_ns))
        array_push(&measuring->values, zone->end_ns - zone->start_ns);
}

static void measure_calls(struct measuring *measuring)
{
    const struct selection *selection = measuring->selection;
    uint32_t *roots = roots_of_selection(selection);
    struct walk walk = {.capture = selection->capture,
                        .roots = roots,
                        .windows = &selection->windows,
                        .on_zone = take_call,
                        .context = measuring};
    walk_zones(&walk);
    walk_spans(&walk);
    measuring->is_zone = measuring->has_run = measuring->values.count;
    free(roots);
}

/* A frame in which a zone did not run has no time, which is -1. One that samples missed a function in has 0.
 */
static void measure_frames(struct measuring *measuring, const struct frame *frames, size_t count)
{
    const struct budget *budget = measuring->budget;
    for (size_t i = 0; i < count; i++)
        array_push(&measuring->values, budget->unit != IN_NS ? 0
                                       : measuring->name     ? -1
                                                             : frames[i].duration_ns);
    struct frame_walk walk = {measuring->selection,        frames,    count,    &measuring->zones.paths,
                              &measuring->functions.paths, take_zone, measuring};
    if (measuring->name)
        frame_walk_zones(&walk);
    measuring->is_zone = measuring->has_run;
    walk.zones = measuring->is_zone ? walk.zones : NULL;
    if (measuring->name && !measuring->is_zone && budget->quantity != QUANTITY_CALLS) {
        walk.on_share = take_sample;
        frame_walk_series(&walk, "samples");
        frame_walk_series(&walk, "waits");
        array_each (value, &measuring->values)
            *value = MAX(*value, 0);
    }
    walk.on_share = take_allocation;
    if (is_of_heap(budget))
        frame_walk_series(&walk, "allocs");
    measuring->has_run |= !measuring->name;
}

/* What a zone may never do, it may not do between frames either. */
static bool is_over_all_time(const struct budget *budget)
{
    return budget->statistic == STATISTIC_TOTAL ||
           (is_of_heap(budget) && *budget->name && budget->rank == RANK_OF_MAXIMUM &&
            !budget->is_lower_bound && budget->limit <= budget->excludes_limit);
}

static void measure(struct measuring *measuring)
{
    const struct selection *selection = measuring->selection;
    const struct budget *budget = measuring->budget;
    ARRAY(struct frame) stretches = {0};
    if (budget->quantity == QUANTITY_CALL) {
        measure_calls(measuring);
    } else if (is_over_all_time(budget) && (measuring->name || is_of_heap(budget))) {
        array_each (window, &selection->windows)
            if (window->start_ns <= selection->capture->duration_ns)
                array_push(&stretches,
                           (struct frame){window->start_ns, window->end_ns - window->start_ns, .track = 0});
        measure_frames(measuring, stretches.items, stretches.count);
    } else {
        stretches.items = frames_of_selection(selection);
        measure_frames(measuring, stretches.items, selection->numbers.count);
    }
    array_free(&stretches);
}

/* The innermost function outside the system on the stack that allocated most. */
static const char *main_allocator(const struct measuring *measuring)
{
    const struct paths *paths = &measuring->functions.paths;
    uint32_t most = ROOT_PATH;
    for (uint32_t path = 0; path < measuring->by_stack.count; path++)
        most = measuring->by_stack.items[path] > measuring->by_stack.items[most] ? path : most;
    while (most && paths->all.items[most].is_system)
        most = paths->all.items[most].parent;
    return most ? paths_name(paths, most) : NULL;
}

static bool keeps(const struct budget *budget, double value)
{
    return value == budget->limit ? !budget->excludes_limit
                                  : (value > budget->limit) == budget->is_lower_bound;
}

static struct finding_of_check *add_value(const struct budget *budget, double value, finding_array *findings)
{
    struct finding_of_check *finding =
        finding_add(findings, keeps(budget, value) ? VERDICT_PASS : VERDICT_FAIL, budget->text, budget->name,
                    "%s", spell_in_unit(value, budget->unit).text);
    finding->value = value;
    return finding;
}

static void judge_values(struct measuring *measuring, finding_array *findings)
{
    const struct budget *budget = measuring->budget;
    int64_t *values = measuring->values.items, worst_value = 0;
    size_t count = 0, outside = 0, worst = 0;
    double sum = 0;
    for (size_t i = 0; i < measuring->values.count; i++) {
        if (values[i] < 0)
            continue;
        if (!count || (budget->is_lower_bound ? values[i] < worst_value : values[i] > worst_value))
            worst_value = values[worst = i];
        outside += !keeps(budget, (double)values[i]);
        sum += (double)(values[count++] = values[i]);
    }
    struct finding_of_check *finding;
    if (is_over_all_time(budget)) {
        finding = add_value(budget, sum, findings);
        finding_append(finding, " in all");
    } else {
        qsort(values, count, sizeof *values, compare_values);
        size_t rank = MAX((count * budget->rank + RANK_OF_MAXIMUM - 1) / RANK_OF_MAXIMUM, 1);
        finding = add_value(
            budget, budget->statistic == STATISTIC_MEAN ? sum / (double)count : (double)values[rank - 1],
            findings);
        bool is_by_call = budget->quantity == QUANTITY_CALL;
        finding_append(finding, "; %s of %s %s%s %s the limit", outside ? spell_count(outside).text : "none",
                       spell_count(count).text, is_by_call ? "call" : "frame", plural(count),
                       outside > 1 ? "break" : "breaks");
        finding->frame = is_by_call ? SIZE_MAX : measuring->selection->numbers.items[worst];
        if (outside && !is_by_call)
            finding_append(finding, ", the worst being frame %zu with %s", finding->frame,
                           spell_in_unit((double)worst_value, budget->unit).text);
    }
    if (finding->verdict == VERDICT_FAIL && main_allocator(measuring))
        finding_append(finding, "; mostly from %s", main_allocator(measuring));
    if (measuring->name && !measuring->is_zone && budget->unit == IN_NS)
        finding_append(finding, " (from samples)");
}

static const char *what_is_missing(const struct measuring *measuring)
{
    const struct budget *budget = measuring->budget;
    const struct capture_series *heap = capture_find_series(measuring->selection->capture, "allocs");
    if (is_of_heap(budget) && (!heap || !heap->count))
        return heap ? "not one allocation was seen, so the program's allocator may have escaped tracing"
                    : "no allocations were recorded; record with --alloc";
    if (is_of_heap(budget) && capture_alloc_interval(measuring->selection->capture) &&
        (budget->limit <= budget->excludes_limit ? !measuring->has_allocated
                                                 : budget->statistic == STATISTIC_PERCENTILE))
        return capture_is_of_jvm(measuring->selection->capture)
                   ? "a JVM's allocations are only sampled, so give the budget a `mean` or a `total` above 0"
                   : "allocations were only sampled, which tells means and totals; record all with --alloc";
    if (budget->quantity != QUANTITY_CALL && !measuring->values.count)
        return measuring->name ? "there are no frames to measure; a budget on `call` or `total` needs none"
                               : "there are no frames to measure";
    bool has_value = false;
    array_each (value, &measuring->values)
        has_value |= *value >= 0;
    if (measuring->has_run && has_value)
        return NULL;
    return budget->quantity == QUANTITY_CALL || budget->quantity == QUANTITY_CALLS
               ? "no zone of that name ran in the part that was checked"
               : "it was not seen to run in the part that was checked";
}

/* The agent in a JVM sees every collection, so a run without any is a result. */
static bool was_spared_collections(const struct measuring *measuring)
{
    const struct budget *budget = measuring->budget;
    return !measuring->has_run && !strcmp(budget->name, COLLECTION_ZONE) && !is_of_heap(budget) &&
           capture_is_of_jvm(measuring->selection->capture) &&
           (budget->quantity == QUANTITY_CALL || measuring->values.count);
}

int budget_judge(const struct budget *budget, const struct selection *selection, finding_array *findings)
{
    struct measuring measuring = {.budget = budget, .selection = selection};
    if (*budget->name && budget_find_name(selection->capture, budget->name, &measuring.name) < 0)
        return fail(-ENOENT, "in '%s': %s", budget->text, error_message());
    paths_start(&measuring.zones.paths, selection->capture);
    paths_start(&measuring.functions.paths, selection->capture);
    if (budget->quantity != QUANTITY_FRAMES)
        measure(&measuring);
    if (budget->quantity == QUANTITY_FRAMES && (selection->numbers.count || budget->is_lower_bound))
        add_value(budget, (double)selection->numbers.count, findings);
    else if (was_spared_collections(&measuring))
        finding_append(add_value(budget, 0, findings), "; no collection happened");
    else if (what_is_missing(&measuring))
        finding_add(findings, VERDICT_INCONCLUSIVE, budget->text, budget->name, "%s",
                    what_is_missing(&measuring));
    else
        judge_values(&measuring, findings);
    array_last(findings)->unit = budget->unit;
    array_last(findings)->limit = budget->limit;
    paths_free(&measuring.zones.paths);
    paths_free(&measuring.functions.paths);
    array_free(&measuring.zones.standings);
    array_free(&measuring.functions.standings);
    array_free(&measuring.values);
    array_free(&measuring.by_stack);
    return 0;
}
