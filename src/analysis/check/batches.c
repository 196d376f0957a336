#include "analysis/check/batches.h"

#include "analysis/check/frame_walk.h"
#include "analysis/check/inference.h"
#include "capture/read/series_reader.h"

#include <math.h>

/* A batch's first frames have a cell each, and the rest share the last, which bounds the memory. */
enum {
    SINGLE_FRAMES = 15,
    CELLS
};

struct cells {
    double ns[CELLS];
    double away_ns[CELLS]; /* preempted, or waiting on a thread that the frame does not belong to */
    double blocked_ns;
};

typedef ARRAY(struct cells) cells_array;

struct batching {
    struct batched_run *run;
    struct shared_tree *tree;
    struct paths paths;
    u32_array nodes; /* by path */
    size_t batch, frame_count;
    cells_array selves, totals; /* by node */
    struct cells frames, work;
    double sampled_ns, samples;
};

/* NULL for what the user ignores. */
static struct cells *cells_of(struct batching *batching, uint32_t path)
{
    uint32_t node = shared_tree_node(batching->tree, &batching->paths, &batching->nodes, path);
    array_extend(&batching->selves, node + 1);
    return batching->tree->nodes.items[node].is_ignored ? NULL : &batching->selves.items[node];
}

static void take_time(void *context, const struct share *share)
{
    struct batching *batching = context;
    struct cells *cells = cells_of(batching, share->path);
    size_t cell = MIN(share->frame, SINGLE_FRAMES);
    double ns = (double)share->weight, own_ns = share->is_on_frame_thread ? ns : 0;
    if (cells) {
        cells->ns[cell] += ns;
        batching->work.ns[cell] += ns;
    } else {
        batching->frames.ns[cell] -= own_ns;
    }
    if (!batching->run->of_samples)
        batching->selves.items[0].ns[cell] -= own_ns;
    batching->sampled_ns += ns;
    batching->samples += share->count;
}

/* Zones hold their waits already, and samples lack them. */
static void take_wait(void *context, const struct share *share)
{
    struct batching *batching = context;
    bool of_samples = batching->run->of_samples;
    struct cells *cells = cells_of(batching, of_samples ? share->path : share->zone);
    size_t cell = MIN(share->frame, SINGLE_FRAMES);
    double ns = (double)share->weight, own_ns = share->is_on_frame_thread ? ns : 0;
    if (!cells) {
        batching->frames.ns[cell] -= of_samples ? own_ns : 0;
    } else if (share->is_on_frame_thread && share->state != STATE_PREEMPTED) {
        cells->blocked_ns += ns;
        cells->ns[cell] += of_samples ? ns : 0;
        batching->frames.blocked_ns += ns;
        batching->work.ns[cell] -= share->zone ? ns : 0;
    } else {
        cells->away_ns[cell] += of_samples ? 0 : share->zone ? ns : own_ns;
        batching->frames.away_ns[cell] += own_ns;
        batching->work.away_ns[cell] += share->zone ? ns : 0;
    }
}

/* Of the frames in which it ran. To take off the time away is right for work but not for code that watches
 * the clock, so frames that need no such correction come first. */
static double best_time(const struct cells *cells, size_t count, size_t *out_running)
{
    double undisturbed[CELLS], corrected[CELLS];
    size_t running = 0, undisturbed_count = 0;
    for (size_t i = 0; i < count; i++) {
        if (cells->ns[i] <= 0)
            continue;
        corrected[running++] = fmax(cells->ns[i] - cells->away_ns[i], 0);
        if (cells->away_ns[i] < cells->ns[i] / 20)
            undisturbed[undisturbed_count++] = corrected[running - 1];
    }
    *out_running = running;
    sort_doubles(undisturbed, undisturbed_count);
    return undisturbed_count ? undisturbed[(undisturbed_count - 1) / 6] : median_of(corrected, running);
}

static void store(struct batching *batching, struct row row, const struct cells *cells)
{
    struct batched_run *run = batching->run;
    size_t singles = MIN(batching->frame_count, SINGLE_FRAMES), running;
    double best_ns = best_time(cells, singles, &running), sum_ns = 0;
    for (size_t i = 0; i < CELLS; i++) {
        double least_ns = best_ns * (i < SINGLE_FRAMES ? 1 : (double)(batching->frame_count - singles));
        sum_ns += fmax(fmax(cells->ns[i] - cells->away_ns[i], fmin(cells->ns[i], least_ns)), 0);
    }
    if (!sum_ns)
        return;
    uint64_t key = map_key(row.kind, row.id);
    if (!map_get(&run->row_numbers, key)) {
        array_push(&run->rows, (struct batched){0});
        map_put(&run->row_numbers, key, (uint32_t)run->rows.count);
    }
    struct batched *batched = &run->rows.items[map_get(&run->row_numbers, key) - 1];
    batched->ns[MEASURE_MEAN][batching->batch] = (float)(sum_ns / (double)batching->frame_count);
    batched->ns[MEASURE_BEST][batching->batch] =
        run->of_samples && row.kind != ROW_FRAMES ? 0 : (float)best_ns;
    batched->blocked_ns += (float)(cells->blocked_ns / (double)(batching->frame_count * run->batch_count));
}

static double sum_cells(const double *ns)
{
    double sum = 0;
    for (size_t i = 0; i < CELLS; i++)
        sum += ns[i];
    return sum;
}

static void add_cells(struct cells *to, const struct cells *from)
{
    for (size_t i = 0; i < CELLS; i++) {
        to->ns[i] += from->ns[i];
        to->away_ns[i] += from->away_ns[i];
    }
    to->blocked_ns += from->blocked_ns;
}

static void store_by_name(struct batching *batching, enum row_kind kind, const cells_array *by_node)
{
    cells_array names = {0};
    array_extend(&names, intern_count(&batching->tree->names));
    for (uint32_t id = 0; id < by_node->count; id++) {
        const struct shared_node *node = &batching->tree->nodes.items[id];
        if (kind == ROW_SELF || !node->is_recursive)
            add_cells(&names.items[node->name], &by_node->items[id]);
    }
    for (uint32_t name = 0; name < names.count; name++)
        store(batching, (struct row){kind, name}, &names.items[name]);
    array_free(&names);
}

static void measure_batch(struct batching *batching, const struct selection *selection,
                          const struct frame *frames)
{
    bool of_samples = batching->run->of_samples;
    batching->selves.count = batching->totals.count = 0;
    batching->frames = batching->work = (struct cells){0};
    struct cells *outside = cells_of(batching, ROOT_PATH);
    for (size_t i = 0; i < batching->frame_count; i++) {
        batching->frames.ns[MIN(i, SINGLE_FRAMES)] += (double)frames[i].duration_ns;
        if (!of_samples && frames[i].track && selection_has_track(selection, frames[i].track))
            outside->ns[MIN(i, SINGLE_FRAMES)] += (double)frames[i].duration_ns;
    }
    struct frame_walk walk = {selection, frames, batching->frame_count, .on_share = take_time,
                              .context = batching};
    *(of_samples ? &walk.functions : &walk.zones) = &batching->paths;
    if (of_samples)
        frame_walk_series(&walk, "samples");
    else
        frame_walk_zones(&walk);
    walk.on_share = take_wait;
    frame_walk_series(&walk, "waits");
    for (size_t i = 0; i < CELLS; i++)
        batching->selves.items[0].ns[i] = fmax(batching->selves.items[0].ns[i], 0);
}

static void store_batch(struct batching *batching)
{
    struct batched_run *run = batching->run;
    const struct cells *selves = batching->selves.items;
    array_extend(&batching->totals, batching->selves.count);
    array_extend(&run->node_self_ns, batching->selves.count);
    double large_ns = sum_cells(batching->work.ns) / 200;
    for (uint32_t node = (uint32_t)batching->selves.count; node--;) {
        struct cells *total = &batching->totals.items[node];
        add_cells(total, &selves[node]);
        if (node)
            add_cells(&batching->totals.items[batching->tree->nodes.items[node].parent], total);
        run->node_self_ns.items[node] += (sum_cells(selves[node].ns) - sum_cells(selves[node].away_ns)) /
                                         (double)(batching->frame_count * run->batch_count);
        if (sum_cells(total->ns) > large_ns) {
            store(batching, (struct row){ROW_NODE_TOTAL, node}, total);
            store(batching, (struct row){ROW_NODE_SELF, node}, &selves[node]);
        }
    }
    store_by_name(batching, ROW_SELF, &batching->selves);
    store_by_name(batching, ROW_TOTAL, &batching->totals);
    store(batching, (struct row){ROW_FRAMES, 0}, &batching->frames);
    memset(batching->frames.away_ns, 0, sizeof batching->frames.away_ns);
    store(batching, (struct row){ROW_WALL, 0}, &batching->frames);
    store(batching, (struct row){ROW_WORK, 0}, &batching->work);
}

void batched_run_make(struct batched_run *run, struct shared_tree *tree, const struct selection *selection)
{
    struct batching batching = {.run = run, .tree = tree};
    struct frame *frames = frames_of_selection(selection);
    size_t count = run->frame_count = selection->numbers.count;
    paths_start(&batching.paths, selection->capture);
    for (; batching.batch < run->batch_count; batching.batch++) {
        size_t first = count * batching.batch / run->batch_count;
        batching.frame_count = count * (batching.batch + 1) / run->batch_count - first;
        measure_batch(&batching, selection, frames + first);
        store_batch(&batching);
    }
    run->has_waits = capture_find_series(selection->capture, "waits");
    run->sample_ns = run->of_samples ? batching.sampled_ns / MAX(batching.samples, 1) / (double)count : 0;
    paths_free(&batching.paths);
    array_free(&batching.nodes);
    array_free(&batching.selves);
    array_free(&batching.totals);
    free(frames);
}

void batched_run_free(struct batched_run *run)
{
    array_free(&run->node_self_ns);
    array_free(&run->rows);
    map_free(&run->row_numbers);
}

const struct batched *batched_row(const struct batched_run *run, struct row row)
{
    static const struct batched nothing;
    uint32_t number = map_get(&run->row_numbers, map_key(row.kind, row.id));
    return number ? &run->rows.items[number - 1] : &nothing;
}

double batched_ns(const struct batched_run *run, struct row row, enum measure measure)
{
    const float *ns = batched_row(run, row)->ns[measure];
    double sum = 0;
    for (size_t batch = 0; batch < run->batch_count; batch++)
        sum += ns[batch];
    return sum / (double)run->batch_count;
}
