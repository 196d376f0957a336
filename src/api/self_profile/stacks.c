/* A profile's samples and waits, counted by stack of function names. */
#include "analysis/query/gaps.h"
#include "analysis/query/stack_paths.h"
#include "api/self_profile/profile.h"
#include "base/units.h"
#include "capture/read/series_reader.h"

struct stack_row {
    uint32_t path, state;
    uint64_t samples;
    int64_t ns;
};

struct judder_stacks {
    struct capture *capture;
    struct paths paths;
    ARRAY(struct stack_row) rows;
    uint64_t taken, missed;
};

/* Until they are sorted, a row's position follows from its path and state. */
static void add_series(struct judder_stacks *stacks, const char *name, uint32_t state, int64_t period_ns)
{
    const struct capture_series *series = capture_find_series(stacks->capture, name);
    struct stack_paths cache = {.paths = &stacks->paths};
    entry_array entries = {0};
    for (size_t i = 0; series && i < series->blocks.count; i++) {
        capture_load_entries(stacks->capture, &series->blocks.items[i], &entries);
        array_each (entry, &entries) {
            uint32_t path = stack_path(&cache, ROOT_PATH, entry->stack);
            size_t position = 2 * (size_t)path + (state == JUDDER_STATE_BLOCKED);
            /* A wait counts once for each moment at which a sample fell due during it. */
            uint64_t samples =
                state == JUDDER_STATE_BLOCKED
                    ? (uint64_t)((entry->time_ns + entry->weight) / period_ns - entry->time_ns / period_ns)
                    : entry->count;
            array_extend(&stacks->rows, position + 1);
            struct stack_row *row = &stacks->rows.items[position];
            *row = (struct stack_row){path, state, row->samples + samples, row->ns + entry->weight};
            stacks->taken += samples;
        }
    }
    array_free(&entries);
    stack_paths_free(&cache);
}

static int most_samples_first(const void *first, const void *second)
{
    const struct stack_row *a = first, *b = second;
    return a->samples != b->samples ? COMPARE(b->samples, a->samples) : COMPARE(a->path, b->path);
}

int judder_profile_stacks(struct judder_stacks **out, struct judder_profile *profile)
{
    struct capture *capture;
    int rc = profile_read(&capture, profile);
    if (rc < 0)
        return rc;
    struct judder_stacks *stacks = *out = memory_zeroed(1, sizeof *stacks);
    stacks->capture = capture;
    paths_start(&stacks->paths, capture);
    uint32_t hz = rate_of_capture(capture);
    add_series(stacks, "samples", JUDDER_STATE_RUNNING, 0);
    add_series(stacks, "waits", JUDDER_STATE_BLOCKED, SECOND_NS / (hz ? hz : DEFAULT_HZ));
    array_sort(&stacks->rows, most_samples_first);
    while (stacks->rows.count && !array_last(&stacks->rows)->samples)
        stacks->rows.count--;
    stacks->missed =
        gaps_sum(capture, &(interval_array){&(struct interval){0, TIME_LIMIT_NS}, 1, 1}, NULL).samples;
    return 0;
}

uint64_t judder_stacks_taken(const struct judder_stacks *stacks)
{
    return stacks->taken;
}

uint64_t judder_stacks_missed(const struct judder_stacks *stacks)
{
    return stacks->missed;
}

size_t judder_stacks_count(const struct judder_stacks *stacks)
{
    return stacks->rows.count;
}

static struct stack_row row_at(const struct judder_stacks *stacks, size_t stack)
{
    return stack < stacks->rows.count ? stacks->rows.items[stack] : (struct stack_row){0};
}

uint64_t judder_stacks_samples(const struct judder_stacks *stacks, size_t stack)
{
    return row_at(stacks, stack).samples;
}

int64_t judder_stacks_ns(const struct judder_stacks *stacks, size_t stack)
{
    return row_at(stacks, stack).ns;
}

uint32_t judder_stacks_state(const struct judder_stacks *stacks, size_t stack)
{
    return row_at(stacks, stack).state;
}

size_t judder_stacks_depth(const struct judder_stacks *stacks, size_t stack)
{
    return stacks->paths.all.items[row_at(stacks, stack).path].depth;
}

const char *judder_stacks_function(const struct judder_stacks *stacks, size_t stack, size_t level)
{
    const struct path *all = stacks->paths.all.items;
    uint32_t path = row_at(stacks, stack).path;
    if (level >= all[path].depth)
        return NULL;
    while (all[path].depth > level + 1)
        path = all[path].parent;
    return paths_name(&stacks->paths, path);
}

void judder_stacks_free(struct judder_stacks *stacks)
{
    if (!stacks)
        return;
    array_free(&stacks->rows);
    paths_free(&stacks->paths);
    capture_close(stacks->capture);
    free(stacks);
}
