/* What threads were doing: their stacks, their states and their waits for locks. */
#include "analysis/query/coverage.h"
#include "analysis/query/gaps.h"
#include "analysis/query/stack_paths.h"
#include "analysis/query/tracks.h"
#include "analysis/query/walk_entries.h"
#include "base/units.h"
#include "output/view_model/timeline_parts.h"

/* Samples this far outside the window tell what ran at its edges. */
#define MARGIN_NS (10 * MILLISECOND_NS)

enum {
    MAX_STARTERS = 3
};

struct stretch {
    int64_t start_ns, end_ns;
    uint32_t track, stack;
    enum entry_state state;
    bool is_sample;
};

struct sampling {
    struct timeline *timeline;
    const struct capture_series *series;
    ARRAY(struct stretch) stretches;
    interval_array pauses;
    bool has_waits;
    struct paths paths;
    struct stack_paths stacks;
    byte_array starters; /* by path: how many of its first functions only start a thread */

    /* On the lane at hand: what has been going on up to `now_ns`, and since when. */
    struct lane *lane;
    int64_t now_ns, state_since_ns;
    const char *state;
    uint32_t path;
    i64_array since_ns; /* by depth */
};

static const char running[] = "running";
static const char *const state_names[STATE_CODES] = {
    [STATE_USER] = running,          [STATE_KERNEL] = "kernel",   [STATE_FAULT] = "faults",
    [STATE_UNSEEN] = "kernel",       [STATE_BLOCKED] = "blocked", [STATE_LOCK] = "lock",
    [STATE_PREEMPTED] = "preempted", [STATE_LATE] = "blocked"};

static void add_band(struct timeline *timeline, struct lane *lane, enum layer layer, struct interval time,
                     struct band_label label)
{
    if (lane && timeline_shows(timeline, time.start_ns, time.end_ns))
        box_row_add(
            box_rows_at(&lane->layers[layer], 0),
            box_of(time.start_ns, time.end_ns, intern_bytes(&timeline->band_labels, &label, sizeof label)),
            timeline->grain_ns);
}

static void take_entry(void *context, const struct entry *entry, uint32_t zone)
{
    struct sampling *sampling = context;
    (void)zone;
    if (timeline_lane(sampling->timeline, entry->track))
        array_push(&sampling->stretches,
                   (struct stretch){entry->time_ns,
                                    entry->time_ns + MIN(MAX(entry->weight, 0), TIME_LIMIT_NS), entry->track,
                                    entry->stack, entry->state, !sampling->series->is.weights_last});
}

/* A thread waits for one lock at a time, and each wait is written when it ends, so they come in order. */
static void take_lock_wait(void *context, const struct entry *entry, uint32_t zone)
{
    struct timeline *timeline = context;
    const struct capture *capture = timeline->is.capture;
    (void)zone;
    bool has_holder = entry->other_track && entry->other_track < capture->tracks.count;
    add_band(timeline, timeline_lane(timeline, entry->track), LAYER_LOCKS,
             (struct interval){entry->time_ns, entry->time_ns + MIN(MAX(entry->weight, 0), TIME_LIMIT_NS)},
             (struct band_label){capture_text(capture, capture_label_text(capture, entry->label)),
                                 has_holder ? track_name(capture, entry->other_track) : NULL});
}

/* Those of the system's that only start a thread are left out. */
static void add_function(struct sampling *sampling, uint32_t path, int64_t since_ns)
{
    const struct path *paths = sampling->paths.all.items;
    byte_array *starters = &sampling->starters;
    for (size_t at = starters->count; at <= path; at++) {
        uint8_t above = at ? starters->items[paths[at].parent] : 0;
        array_push(starters,
                   above + (paths[at].is_system && paths[at].depth == above + 1u && above < MAX_STARTERS));
    }
    if (paths[path].depth > starters->items[path])
        timeline_add_site(
            sampling->timeline, sampling->lane, LAYER_STACKS, paths[path].depth - starters->items[path] - 1,
            box_of(since_ns, sampling->now_ns, paths[path].site + paths[path].is_system * SYSTEM_SITE));
}

static uint32_t shared_path(const struct paths *paths, uint32_t a, uint32_t b)
{
    while (a != b)
        *(a > b ? &a : &b) = paths->all.items[MAX(a, b)].parent;
    return a;
}

/* From now on the thread is in this state and path, until `end_ns`. NULL and ROOT_PATH stand for unknown. */
static void go_on(struct sampling *sampling, const char *state, uint32_t path, int64_t end_ns)
{
    const struct path *paths = sampling->paths.all.items;
    int64_t now_ns = sampling->now_ns;
    if (state != sampling->state && sampling->state)
        add_band(sampling->timeline, sampling->lane, LAYER_STATES,
                 (struct interval){sampling->state_since_ns, now_ns},
                 (struct band_label){sampling->state, NULL});
    sampling->state_since_ns = state != sampling->state ? now_ns : sampling->state_since_ns;
    array_extend(&sampling->since_ns, paths[path].depth + 1);
    for (uint32_t left = sampling->path, entered = path; left != entered;) {
        uint32_t depth = MAX(paths[left].depth, paths[entered].depth);
        int64_t *since_ns = &sampling->since_ns.items[depth];
        if (paths[left].depth == depth && timeline_shows(sampling->timeline, *since_ns, now_ns))
            add_function(sampling, left, *since_ns);
        *since_ns = now_ns;
        left = paths[left].depth == depth ? paths[left].parent : left;
        entered = paths[entered].depth == depth ? paths[entered].parent : entered;
    }
    sampling->state = state;
    sampling->path = path;
    sampling->now_ns = end_ns;
}

static void add_stretch(struct sampling *sampling, const struct stretch *stretch, const struct stretch *next)
{
    uint32_t path = stack_path(&sampling->stacks, ROOT_PATH, stretch->stack);
    int64_t gap_ns = stretch->start_ns - sampling->now_ns,
            end_ns = next ? MIN(stretch->end_ns, next->start_ns) : stretch->end_ns;
    /* A sample stands for the time around it. Between waits a thread runs, even if no sample saw it. */
    bool is_covered = sampling->state && stretch->is_sample && gap_ns <= stretch->end_ns - stretch->start_ns;
    if (gap_ns > 0 && !is_covered) {
        bool runs = sampling->state && sampling->has_waits &&
                    !intervals_overlap(&sampling->pauses, sampling->now_ns, stretch->start_ns);
        go_on(sampling, runs ? running : NULL,
              runs ? shared_path(&sampling->paths, path, sampling->path) : ROOT_PATH, stretch->start_ns);
    }
    /* Within a column, one stack is as good as another. */
    bool is_invisible = sampling->path && !sampling->timeline->is_sought.count &&
                        end_ns - sampling->since_ns.items[sampling->paths.all.items[sampling->path].depth] <
                            sampling->timeline->grain_ns / 2;
    go_on(sampling, state_names[stretch->state % STATE_CODES], is_invisible ? sampling->path : path, end_ns);
}

static int by_track_and_time(const void *first, const void *second)
{
    const struct stretch *a = first, *b = second;
    return a->track != b->track ? COMPARE(a->track, b->track) : COMPARE(a->start_ns, b->start_ns);
}

static void add_stretches(struct sampling *sampling)
{
    array_sort(&sampling->stretches, by_track_and_time);
    array_each (stretch, &sampling->stretches) {
        bool is_last = stretch == array_last(&sampling->stretches) || stretch[1].track != stretch->track;
        sampling->lane = timeline_lane(sampling->timeline, stretch->track);
        add_stretch(sampling, stretch, is_last ? NULL : stretch + 1);
        if (is_last)
            go_on(sampling, NULL, ROOT_PATH, 0);
    }
}

/* Another profiler's series keep their own names. */
static bool has_stacks_in_time(const struct capture *capture, const struct capture_series *series)
{
    return !strcmp(capture_text(capture, series->is.unit), "ns") &&
           series != capture_find_series(capture, "locks") &&
           series != capture_find_series(capture, GRAPHICS_SERIES) &&
           series != capture_find_series(capture, GPU_SERIES);
}

void timeline_add_samples(struct timeline *timeline)
{
    struct capture *capture = timeline->is.capture;
    const struct capture_series *locks = capture_find_series(capture, "locks");
    uint64_t cost = 0;
    array_each (series, &capture->series)
        cost += series == locks || has_stacks_in_time(capture, series)
                    ? timeline_cost(timeline, &series->blocks)
                    : 0;
    timeline->is_omitted[OMITTED_SAMPLES] = cost > EVENT_BUDGET;
    if (timeline->is_omitted[OMITTED_SAMPLES])
        return;

    struct sampling sampling = {.timeline = timeline, .stacks.paths = &sampling.paths};
    struct interval window = {timeline->is.window.start_ns - MARGIN_NS,
                              timeline->is.window.end_ns + MARGIN_NS};
    interval_array windows = {.items = &window, .count = 1};
    paths_start(&sampling.paths, capture);
    gaps_add_paused(capture, NULL, &sampling.pauses);
    coverage_add_left_out(capture, &sampling.pauses);
    intervals_merge(&sampling.pauses);
    array_each (series, &capture->series) {
        sampling.series = has_stacks_in_time(capture, series) ? series : NULL;
        sampling.has_waits |= sampling.series && series->is.weights_last;
        walk_entries(
            &(struct entry_walk){capture, sampling.series, &windows, NULL, take_entry, .context = &sampling});
    }
    add_stretches(&sampling);
    walk_entries(&(struct entry_walk){capture, locks, &windows, NULL, take_lock_wait, .context = timeline});
    array_free(&sampling.stretches);
    array_free(&sampling.pauses);
    array_free(&sampling.starters);
    array_free(&sampling.since_ns);
    stack_paths_free(&sampling.stacks);
    paths_free(&sampling.paths);
}
