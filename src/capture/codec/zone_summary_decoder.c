#include "base/units.h"
#include "capture/codec/zone_summary.h"
#include "capture/model/model.h"

static int64_t get_time(struct cursor *from, int64_t step_ns, int64_t most_ns)
{
    return step_ns * (int64_t)cursor_get_below(from, (uint64_t)(most_ns / step_ns) + 1);
}

static bool calls_agree(const struct summed_path *path)
{
    if (path->calls + path->unfinished > path->begins + 1)
        return false;
    if (!path->calls)
        return !path->calls_ns;
    return path->most_ns <= path->calls_ns && path->least_ns <= path->calls_ns / path->calls &&
           (path->calls_ns + path->calls - 1) / path->calls <= path->most_ns;
}

/* A path's time comes out of its parent's own, which keeps every sum within the block's. */
static bool add_path(struct zone_summary *summary, struct cursor *from, const struct block *block,
                     int64_t step_ns)
{
    size_t position = summary->paths.count;
    uint64_t head = cursor_get_below(from, 2 * position);
    int64_t reach_ns = block->last_ns - summary->earliest_start_ns;
    struct summed_path path = {.parent = (uint32_t)(position - 1 - head / 2)};
    struct summed_path *parent = &summary->paths.items[path.parent];
    path.site = (uint32_t)cursor_get_below(from, ID_LIMIT);
    path.calls = path.begins = (int64_t)cursor_get_below(from, block->count + 1);
    path.calls_ns = path.self_ns = get_time(from, step_ns, parent->self_ns);
    path.least_ns = get_time(from, step_ns, reach_ns);
    path.most_ns = path.least_ns + get_time(from, step_ns, reach_ns - path.least_ns);
    if (head % 2) {
        path.calls = (int64_t)cursor_get_below(from, block->count + 2);
        path.calls_ns = get_time(from, step_ns, reach_ns);
        path.unfinished = (int64_t)cursor_get_below(from, block->count + 2);
    }
    parent->self_ns -= path.self_ns;
    array_push(&summary->paths, path);
    return path.site >= FIRST_SITE && calls_agree(&path);
}

bool zone_summary_decode(struct zone_summary *summary, const struct block *block, const byte_array *column)
{
    struct cursor from = cursor_over(column);
    int64_t step_ns = (int64_t)cursor_get_below(&from, SECOND_NS / 1000 + 1);
    if (!step_ns)
        return false;
    summary->earliest_start_ns = block->first_ns - get_time(&from, step_ns, block->first_ns);
    uint64_t count = cursor_get_below(&from, SUMMARY_PATH_LIMIT + 1), begins = 0;
    int64_t span_ns = block->last_ns - block->first_ns;
    summary->paths.count = 0;
    array_push(&summary->paths, (struct summed_path){.self_ns = span_ns});
    while (summary->paths.count <= count) {
        if (!add_path(summary, &from, block, step_ns))
            return false;
        begins += (uint64_t)array_last(&summary->paths)->begins;
    }
    return !from.broken && count && begins == block->count &&
           span_ns - summary->paths.items[0].self_ns == block->total;
}
