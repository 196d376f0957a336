/* Cuts time into jobs of about equal size, and has a worker on each core take them. */
#include "analysis/stats/worker.h"
#include "base/thread.h"
#include "capture/read/series_reader.h"

#include <sched.h>
#include <stdatomic.h>

enum {
    JOB_SIZE = 1 << 18,
    BLOCKS_PER_TRACK = 6, /* in a job. Those at its edges may be decoded twice. */
    MAX_KEPT_NODES = 1 << 16,
    MAX_WORKERS = 64,
    MAX_WORKERS_FOR_MANY_SITES = 4,
};

struct schedule {
    struct measure *measure;
    struct interval time;
    ARRAY(struct job) jobs;
    atomic_size_t next;
    uint64_t damaged_blocks;
};

size_t first_frame_ending_after(const struct selection *selection, int64_t time_ns)
{
    size_t low = 0, high = selection->numbers.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (frame_end_ns(selected_frame(selection, middle)) > time_ns)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

/* Whether zones have so many sites that each may be a new node. Those take room, so jobs are then short, and
 * they are made under the lock, so more workers would only wait. */
static bool has_many_sites(const struct measure *measure)
{
    const struct capture *capture = measure->capture;
    return !measure->series && capture->sites.count > capture->located_functions.count + MAX_KEPT_NODES;
}

struct load {
    int64_t start_ns;
    uint64_t size;
};
typedef ARRAY(struct load) load_array;

static int by_start(const void *a, const void *b)
{
    return COMPARE(((const struct load *)a)->start_ns, ((const struct load *)b)->start_ns);
}

/* Returns the size of the largest. */
static uint64_t list_loads(load_array *loads, const block_array *blocks, const interval_array *windows,
                           struct interval time)
{
    uint64_t largest = 0;
    array_each (block, blocks) {
        if (block->last_ns < time.start_ns || block->first_ns >= time.end_ns ||
            !intervals_touch(windows, block->first_ns, block->last_ns))
            continue;
        /* An entry's count may be an estimate, so its bytes bound the work. */
        array_push(loads, (struct load){block->first_ns,
                                        block->type == BLOCK_ZONES
                                            ? block->count
                                            : MIN(block->count, 16 * (uint64_t)block->payload_bytes)});
        largest = MAX(largest, array_last(loads)->size);
    }
    return largest;
}

static void add_job(struct schedule *schedule, struct job job, int64_t start_ns, int64_t end_ns)
{
    const struct measure *measure = schedule->measure;
    job.time = (struct interval){start_ns, end_ns};
    if (measure->earliest_starts.count) {
        job.first_frame = first_frame_ending_after(measure->selection, start_ns);
        job.end_frame = first_frame_ending_after(measure->selection, end_ns);
    }
    array_push(&schedule->jobs, job);
}

static void plan(struct schedule *schedule, struct job whole)
{
    const struct measure *measure = schedule->measure;
    const struct capture *capture = measure->capture;
    const struct capture_series *series = measure->series;
    const interval_array *windows = &measure->selection->windows;
    load_array loads = {0};
    uint64_t edge_size = 0, size = 0;
    if (series && !whole.first_block)
        edge_size =
            list_loads(&loads, &(series->view == HEAP_TEMPORARY ? capture_heap(capture) : series)->blocks,
                       windows, whole.time);
    for (uint32_t track = 0; !series && track < capture->tracks.count; track++)
        if (!track || selection_has_track(measure->selection, track))
            edge_size +=
                list_loads(&loads, track ? &capture->tracks.items[track].zone_blocks : &capture->span_blocks,
                           windows, whole.time);
    array_sort(&loads, by_start);
    uint64_t job_size = measure->options.job_size ? measure->options.job_size
                        : has_many_sites(measure) ? edge_size / 2 + 1
                                                  : MAX(JOB_SIZE, BLOCKS_PER_TRACK * edge_size);
    int64_t start_ns = whole.time.start_ns;
    array_each (load, &loads) {
        /* Just before a block, so that the job before need not look into it. */
        if (size >= job_size && load->start_ns - 1 > start_ns) {
            add_job(schedule, whole, start_ns, load->start_ns - 1);
            start_ns = load->start_ns - 1;
            size = 0;
        }
        size += load->size;
    }
    add_job(schedule, whole, start_ns, whole.time.end_ns);
    array_free(&loads);
}

static void add_to_reach(struct worker *worker, struct interval part, struct interval within)
{
    array_push(&worker->reach,
               (struct interval){MAX(part.start_ns, within.start_ns), MIN(part.end_ns, within.end_ns)});
}

static void find_reach(struct worker *worker)
{
    const struct selection *selection = worker->measure->selection;
    const interval_array *windows = &selection->windows;
    struct job job = worker->job;
    worker->reach.count = 0;
    for (size_t at = intervals_first_after(windows, job.time.start_ns);
         at < windows->count && windows->items[at].start_ns < job.time.end_ns; at++)
        add_to_reach(worker, windows->items[at], job.time);
    if (worker->measure->wants_frees) /* a block may be freed between two windows */
        add_to_reach(worker, (struct interval){windows->items[0].start_ns, array_last(windows)->end_ns},
                     job.time);
    for (size_t position = job.first_frame; position < job.end_frame; position++) {
        const struct frame *frame = selected_frame(selection, position);
        array_push(&worker->reach, (struct interval){frame->start_ns, frame_end_ns(frame)});
    }
    intervals_merge(&worker->reach);
}

static void run_job(struct worker *worker)
{
    find_reach(worker);
    if (!worker->reach.count)
        return;
    if (!worker->paths.all.count)
        paths_start(&worker->paths, worker->measure->capture);
    worker->paths.keeps_sites_apart = true;
    worker->segment.time = (struct interval){0};
    if (worker->measure->stats.covers == COVERS_TOTALS) {
        pass_over_totals(worker);
    } else if (worker->measure->series) {
        pass_over_entries(worker);
    } else {
        pass_over_zones(worker);
        pass_over_spans(worker);
    }
    frame_sums_finish_job(worker);
}

/* Readers sort these in place. */
static void make_private(block_array *blocks)
{
    block_array shared = *blocks;
    *blocks = (block_array){0};
    array_each (block, &shared)
        array_push(blocks, *block);
}

static bool has_failed(struct measure *measure)
{
    pthread_mutex_lock(&measure->lock);
    bool is_too_large = measure->is_too_large;
    pthread_mutex_unlock(&measure->lock);
    return is_too_large;
}

static void *work(void *context)
{
    struct schedule *schedule = context;
    struct measure *measure = schedule->measure;
    struct worker worker = {measure, .capture = *measure->capture, .all_time = schedule->time};
    worker.capture.contents = (struct block_contents){0};
    worker.capture.damaged_blocks = 0;
    make_private(&worker.capture.span_blocks);
    make_private(&worker.capture.note_blocks);
    for (size_t next;
         !has_failed(measure) && (next = atomic_fetch_add(&schedule->next, 1)) < schedule->jobs.count;) {
        worker.job = schedule->jobs.items[next];
        run_job(&worker);
        if (worker.nodes.count > (has_many_sites(measure) ? MAX_KEPT_NODES / 4 : MAX_KEPT_NODES))
            worker_hand_in(&worker);
    }
    worker_hand_in(&worker);
    pthread_mutex_lock(&measure->lock);
    schedule->damaged_blocks += worker.capture.damaged_blocks;
    pthread_mutex_unlock(&measure->lock);

    block_contents_free(&worker.capture.contents);
    array_free(&worker.capture.span_blocks);
    array_free(&worker.capture.note_blocks);
    array_free(&worker.reach);
    array_free(&worker.segment.frames);
    array_free(&worker.chain);
    frame_sums_free(&worker.frames);
    distribution_scratch_free(&worker.scratch);
    return NULL;
}

void jobs_run(struct measure *measure, struct job whole)
{
    if (whole.time.start_ns >= whole.time.end_ns || !measure->selection->windows.count)
        return;
    struct schedule schedule = {measure, .time = whole.time};
    if (measure->stats.covers == COVERS_TOTALS)
        array_push(&schedule.jobs, whole);
    else
        plan(&schedule, whole);
    cpu_set_t cores;
    size_t wanted = sched_getaffinity(0, sizeof cores, &cores) ? MAX_WORKERS : (size_t)CPU_COUNT(&cores),
           started = 0;
    wanted = MIN(wanted, has_many_sites(measure) ? MAX_WORKERS_FOR_MANY_SITES : MAX_WORKERS);
    pthread_t others[MAX_WORKERS];
    while (started + 1 < MIN(wanted, schedule.jobs.count) && !thread_start(&others[started], work, &schedule))
        started++;
    work(&schedule);
    while (started)
        pthread_join(others[--started], NULL);
    measure->capture->damaged_blocks += schedule.damaged_blocks;
    array_free(&schedule.jobs);
}
