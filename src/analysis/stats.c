#include "analysis/stats.h"

#include "analysis/walk.h"
#include "base/error.h"

#include <errno.h>

struct tally {
    int64_t self;
    uint64_t count;
};

struct summing {
    const interval_array *windows;
    const struct paths *paths;
    ARRAY(struct tally) tallies; /* by path */
    i64_array unfinished;        /* apart, as it is rare and the tallies should stay small */
};

static void add_total(void *context, const struct path_total *total)
{
    struct summing *summing = context;
    array_extend(&summing->tallies, summing->paths->all.count);
    array_extend(&summing->unfinished, summing->paths->all.count);
    summing->tallies.items[total->path].self += total->self_ns;
    summing->tallies.items[total->path].count += total->count;
    summing->unfinished.items[total->path] += total->unfinished;
}

static void add_slices_within(struct summing *summing, const struct slices *slices, struct interval window)
{
    for (size_t i = slices_first_reaching(slices, window.start_ns);
         i < slices->count && slices->times[i] < window.end_ns; i++) {
        struct tally *tally = &summing->tallies.items[slices->paths[i]];
        tally->self += MIN(slices->times[i + 1], window.end_ns) - MAX(slices->times[i], window.start_ns);
        tally->count += slices->flags[i] & SLICE_BEGINS && slices->times[i] >= window.start_ns;
        summing->unfinished.items[slices->paths[i]] +=
            slices->flags[i] & SLICE_IS_CUT && slices->times[i + 1] < window.end_ns;
    }
}

static void add_slices(void *context, const struct slices *slices)
{
    struct summing *summing = context;
    array_extend(&summing->tallies, summing->paths->all.count);
    array_extend(&summing->unfinished, summing->paths->all.count);
    int64_t first_ns = slices->times[0], last_ns = slices->times[slices->count];
    for (size_t at = intervals_first_after(summing->windows, first_ns); at < summing->windows->count; at++) {
        struct interval window = summing->windows->items[at];
        if (window.start_ns > last_ns)
            break;
        add_slices_within(summing, slices, window);
    }
}

/* A row for every path, at the path's own position. */
static struct stats_row *roll_up(struct stats *stats, const struct summing *summing, const uint32_t *roots,
                                 size_t track_count)
{
    const struct path *paths = stats->paths.all.items;
    size_t count = stats->paths.all.count;
    struct stats_row *rows = memory_zeroed(count, sizeof *rows);
    for (uint32_t track = 1; track < track_count; track++)
        if (roots[track] != SKIPPED_TRACK && roots[track] != ROOT_PATH)
            rows[roots[track]].track = track;
    for (uint32_t path = 0; path < count; path++) {
        struct stats_row *row = &rows[path];
        row->path = path;
        row->track = rows[paths[path].parent].track;
        if (!paths[path].depth || path >= summing->tallies.count)
            continue;
        row->self = row->total = summing->tallies.items[path].self;
        row->count = summing->tallies.items[path].count;
        row->unfinished = (uint64_t)summing->unfinished.items[path];
        stats->total += row->self;
        stats->count += row->count;
        stats->unfinished += row->unfinished;
    }
    for (size_t path = count; path--;)
        if (paths[path].depth)
            rows[paths[path].parent].total += rows[path].total;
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
        uint32_t number = map_get(&numbers, map_key(row.track, path->name));
        if (!number) {
            stats->rows.items[merged_count] = (struct stats_row){.path = row.path, .track = row.track};
            map_put(&numbers, map_key(row.track, path->name), number = (uint32_t)++merged_count);
        }
        struct stats_row *merged = &stats->rows.items[number - 1];
        merged->count += row.count;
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

int stats_compute(struct stats *stats, const struct selection *selection)
{
    const struct query *query = selection->query;
    struct capture *capture = selection->capture;
    if (query->series && strcmp(query->series, "zones") != 0)
        return fail(-ENOENT, "%s has no series '%s'; it has: zones", capture->path, query->series);

    *stats = (struct stats){0};
    paths_start(&stats->paths, capture);
    uint32_t *roots = memory_zeroed(capture->tracks.count, sizeof *roots);
    for (uint32_t track = 0; track < capture->tracks.count; track++) {
        if (!selection_has_track(selection, track))
            roots[track] = SKIPPED_TRACK;
        else if (query->by_thread)
            roots[track] = paths_add_root(&stats->paths);
    }
    struct summing summing = {.windows = &selection->windows, .paths = &stats->paths};
    struct walk walk = {capture,
                        &stats->paths,
                        roots,
                        &selection->windows,
                        .on_slices = add_slices,
                        .on_total = add_total,
                        .context = &summing};
    walk_zones(&walk);
    walk_spans(&walk);

    struct stats_row *rows = roll_up(stats, &summing, roots, capture->tracks.count);
    array_free(&summing.tallies);
    array_free(&summing.unfinished);
    order_as_tree(stats, rows);
    if (query->view == VIEW_FLAT) {
        merge_by_name(stats);
        stats_sort_by_self(stats);
    }
    free(rows);
    free(roots);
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
