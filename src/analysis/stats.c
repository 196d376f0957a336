#include "analysis/stats.h"

#include "analysis/tallies.h"
#include "analysis/walk.h"
#include "base/error.h"
#include "capture/series_reader.h"

#include <errno.h>

/* A row for every path, at the path's own position. A zone's count is its calls, but a function's is all the
 * entries that have it on their stack. */
static struct stats_row *roll_up(struct stats *stats, const tally_array *tallies)
{
    const struct path *paths = stats->paths.all.items;
    struct stats_row *rows = memory_zeroed(tallies->count, sizeof *rows);
    for (uint32_t path = 0; path < tallies->count; path++) {
        const struct tally *tally = &tallies->items[path];
        rows[path] = (struct stats_row){
            .path = path, .group = paths[path].depth ? rows[paths[path].parent].group : tally->group};
        if (!paths[path].depth && !stats->series)
            continue;
        stats->total += rows[path].self = rows[path].total = tally->self;
        stats->count += rows[path].count = tally->count;
        stats->unfinished += rows[path].unfinished = tally->unfinished;
    }
    for (size_t path = tallies->count; path--;) {
        if (!paths[path].depth)
            continue;
        rows[paths[path].parent].total += rows[path].total;
        rows[paths[path].parent].count += stats->series ? rows[path].count : 0;
        if (stats->series && paths[path].depth == 1 &&
            !strcmp(paths_name(&stats->paths, (uint32_t)path), LABEL_CUT))
            stats->cut_stacks += rows[path].count;
    }
    return rows;
}

static int by_total_ascending(const void *a, const void *b, void *rows)
{
    const struct stats_row *first = (struct stats_row *)rows + *(const uint32_t *)a,
                           *second = (struct stats_row *)rows + *(const uint32_t *)b;
    return first->total != second->total ? COMPARE(first->total, second->total)
                                         : COMPARE(second->path, first->path);
}

/* Lists the paths that the selection saw, with their ancestors, depth first. No recursion: paths can be deep.
 */
static void order_as_tree(struct stats *stats, struct stats_row *rows)
{
    const struct path *paths = stats->paths.all.items;
    size_t count = stats->paths.all.count;
    bool *is_seen = memory_zeroed(count, sizeof *is_seen);
    u32_array seen = {0}, to_visit = {0};
    for (uint32_t path = (uint32_t)count; path--;) {
        if (is_seen[path] || rows[path].total || rows[path].count) {
            is_seen[paths[path].parent] = true;
            array_push(&seen, path);
        }
    }
    if (seen.count)
        qsort_r(seen.items, seen.count, sizeof *seen.items, by_total_ascending, rows);
    uint32_t *first_child = memory_zeroed(count, sizeof *first_child),
             *next_sibling = memory_zeroed(count, sizeof *next_sibling);
    array_each (path, &seen) {
        if (!paths[*path].depth) {
            array_push(&to_visit, *path);
        } else {
            next_sibling[*path] = first_child[paths[*path].parent];
            first_child[paths[*path].parent] = *path;
        }
    }
    while (to_visit.count) {
        uint32_t path = to_visit.items[--to_visit.count];
        if (paths[path].depth)
            array_push(&stats->rows, rows[path]);
        if (next_sibling[path])
            array_push(&to_visit, next_sibling[path]);
        if (first_child[path])
            array_push(&to_visit, first_child[path]);
    }
    free(is_seen);
    free(first_child);
    free(next_sibling);
    array_free(&seen);
    array_free(&to_visit);
}

/* Needs the rows in tree order. A name's total comes only from its outermost calls, so recursion counts once.
 */
static void merge_by_name(struct stats *stats)
{
    struct map numbers = {0};
    u32_array stack = {0};
    uint32_t *times_on_stack = memory_zeroed(stats->rows.count, sizeof *times_on_stack);
    size_t merged_count = 0;
    for (size_t at = 0; at < stats->rows.count; at++) {
        struct stats_row row = stats->rows.items[at];
        const struct path *path = &stats->paths.all.items[row.path];
        while (stack.count && stack.count >= path->depth)
            times_on_stack[stack.items[--stack.count]]--;
        uint32_t number = map_get(&numbers, map_key(row.group, path->name));
        if (!number) {
            stats->rows.items[merged_count] = (struct stats_row){.path = row.path, .group = row.group};
            map_put(&numbers, map_key(row.group, path->name), number = (uint32_t)++merged_count);
        }
        struct stats_row *merged = &stats->rows.items[number - 1];
        merged->count += stats->series && times_on_stack[number - 1] ? 0 : row.count;
        merged->unfinished += row.unfinished;
        merged->self += row.self;
        merged->total += times_on_stack[number - 1]++ ? 0 : row.total;
        array_push(&stack, number - 1);
    }
    stats->rows.count = merged_count;
    map_free(&numbers);
    array_free(&stack);
    free(times_on_stack);
}

static int by_self(const void *a, const void *b)
{
    const struct stats_row *first = a, *second = b;
    return first->self != second->self ? COMPARE(second->self, first->self)
                                       : COMPARE(first->path, second->path);
}

void stats_sort_by_self(struct stats *stats)
{
    array_sort(&stats->rows, by_self);
}

static bool has_zones(const struct capture *capture)
{
    array_each (track, &capture->tracks)
        if (track->zone_blocks.count)
            return true;
    return capture->span_blocks.count || capture->open_spans.count;
}

/* NULL stands for zones. */
static int choose_series(const struct capture *capture, const struct query *query,
                         const struct capture_series **out)
{
    *out = query->series ? capture_find_series(capture, query->series) : NULL;
    if (!query->series && (!has_zones(capture) || query->by == BY_ZONE) && capture->series.count)
        *out = &capture->series.items[0];
    if (!*out && query->series && strcmp(query->series, "zones") != 0) {
        error_set("%s has no series '%s'; it has%s", capture->path, query->series,
                  has_zones(capture) || capture->series.count ? "" : " none");
        if (has_zones(capture))
            error_list(0, "zones");
        for (size_t i = 0; i < capture->series.count; i++)
            error_list(i + has_zones(capture), capture_text(capture, capture->series.items[i].is.name));
        return -ENOENT;
    }
    return !*out && query->by == BY_ZONE
               ? fail(-EINVAL, "--by zone is for samples, waits and faults; for zones, use --view tree")
               : 0;
}

int stats_compute(struct stats *stats, const struct selection *selection)
{
    const struct query *query = selection->query;
    *stats = (struct stats){0};
    int rc = choose_series(selection->capture, query, &stats->series);
    if (rc < 0)
        return rc;
    paths_start(&stats->paths, selection->capture);
    tally_array tallies = {0};
    if (stats->series)
        tally_series(&tallies, &stats->paths, selection, stats->series);
    else
        tally_zones(&tallies, &stats->paths, selection);
    struct stats_row *rows = roll_up(stats, &tallies);
    array_free(&tallies);
    order_as_tree(stats, rows);
    if (query->view == VIEW_FLAT) {
        merge_by_name(stats);
        stats_sort_by_self(stats);
    }
    free(rows);
    return 0;
}

void stats_free(struct stats *stats)
{
    paths_free(&stats->paths);
    array_free(&stats->rows);
}

static void add_span(void *context, const struct whole_zone *span)
{
    struct tally *sum = context;
    sum->count++;
    sum->self += span->depth == 1 ? span->end_ns - span->start_ns : 0;
}

void stats_summarize_zones(struct capture *capture, uint64_t *count, int64_t *total_ns)
{
    struct tally sum = {0};
    interval_array always = {.items = &(struct interval){0, INT64_MAX}, .count = 1};
    walk_spans(&(struct walk){.capture = capture, .windows = &always, .on_zone = add_span, .context = &sum});
    array_each (track, &capture->tracks) {
        array_each (block, &track->zone_blocks) {
            sum.count += block->count;
            sum.self += block->total;
        }
        sum.self += capture_open_tail_ns(capture, track);
    }
    *count = sum.count;
    *total_ns = sum.self;
}
