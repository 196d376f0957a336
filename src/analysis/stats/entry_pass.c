/* Sums a job's samples, waits, allocations or other entries into the call tree. */
#include "analysis/query/walk_entries.h"
#include "analysis/stats/long_waits.h"

enum {
    RECENT_NODES = 1024
};

struct recent_node {
    uint32_t group, stack, node;
};

struct entry_pass {
    struct worker *worker;
    const struct capture_series *series;
    bool needs_zones;
    struct recent_node recent[RECENT_NODES]; /* by stack; saves two lookups for most entries */
    struct long_waits long_waits;

    /* A free takes from `live` where its block was born, which may be in any job's time. */
    struct job everything;
    struct segment birth, taken;
    struct map birth_zones;
    entry_array waiting_frees; /* whose zones of birth are not known yet */
};

static uint32_t node_of_entry(struct entry_pass *pass, const struct entry *entry, uint32_t track,
                              uint32_t zone)
{
    struct worker *worker = pass->worker;
    const struct query *query = worker->measure->query;
    const uint32_t groups[GROUPINGS] = {
        [BY_THREAD] = track,      [BY_ZONE] = zone,           [BY_TYPE] = entry->label,
        [BY_LOCK] = entry->label, [BY_OBJECT] = entry->label, [BY_HOLDER] = entry->other_track};
    uint32_t group = groups[query->by];
    if (query->view == VIEW_OBJECTS)
        return tree_node_of_path(worker, tree_root(worker, group), zone);
    struct recent_node *recent = &pass->recent[entry->stack % RECENT_NODES];
    if (!recent->node || recent->stack != entry->stack || recent->group != group)
        *recent = (struct recent_node){group, entry->stack,
                                       tree_node_of_stack(worker, tree_root(worker, group), entry->stack)};
    return tree_skip_lock_wrappers(worker, recent->node, entry->state, entry->label);
}

/* Two births share a key only if they are two days apart. */
static uint64_t birth_key(const struct entry *entry)
{
    return (uint64_t)entry->born_ns / HEAP_STEP_NS ^ (uint64_t)entry->track << 44;
}

static void note_birth(void *context, const struct entry *entry, uint32_t zone)
{
    struct entry_pass *pass = context;
    map_put(&pass->birth_zones, birth_key(entry), zone + 1);
}

static void take_entry(void *context, const struct entry *entry, uint32_t zone)
{
    struct entry_pass *pass = context;
    struct worker *worker = pass->worker;
    if (!selection_has_track(worker->measure->selection, entry->track))
        return;
    uint32_t node = node_of_entry(pass, entry, entry->track, zone);
    int64_t end_ns = entry_end_ns(&pass->series->is, entry),
            amount = pass->series->is.weights_last ? 0 : entry->weight;
    worker_credit_at(worker, node, entry->time_ns,
                     worker->measure->wants_frees
                         ? (struct sums){amount, entry->count, 0, amount, entry->count, amount}
                         : (struct sums){amount, .count = entry_calls(entry)});
    worker_credit_time(worker, node, entry->time_ns, end_ns);
    if (entry_may_go_on(&pass->series->is, entry))
        long_waits_add(&pass->long_waits, entry, node);
    else
        worker_take_call(worker, node, (struct interval){entry->time_ns, end_ns}, entry->weight,
                         entry_calls(entry));
    if (pass->needs_zones && worker->measure->wants_frees)
        note_birth(pass, entry, zone);
}

static const struct segment *birth_of(struct entry_pass *pass, const struct entry *block)
{
    return segment_at(&pass->birth, pass->worker->measure, &pass->everything, block->born_ns);
}

/* The job that a free falls in takes it. But a frame's own job takes those inside it, as no earlier one may
 * have known of the frame. */
static void credit_freed_block(struct entry_pass *pass, const struct entry *block, uint32_t zone)
{
    struct worker *worker = pass->worker;
    const struct job *job = &worker->job;
    bool is_in_job = block->time_ns >= job->time.start_ns && block->time_ns < job->time.end_ns;
    pass->taken.window_start_ns = is_in_job ? 0 : INT64_MAX;
    pass->taken.frames.count = 0;
    const struct segment *birth = birth_of(pass, block);
    array_each (frame, &birth->frames)
        if (block->time_ns < frame_end_ns(selected_frame(worker->measure->selection, *frame))
                ? *frame >= job->first_frame && *frame < job->end_frame
                : is_in_job)
            array_push(&pass->taken.frames, *frame);
    worker_credit(worker, node_of_entry(pass, block, block->track, zone), &pass->taken,
                  &(struct sums){.live = -block->weight, .live_count = -(int64_t)block->count});
}

static void take_free(void *context, const struct entry *block, uint32_t zone)
{
    struct entry_pass *pass = context;
    struct worker *worker = pass->worker;
    const struct selection *selection = worker->measure->selection;
    if (selection_has_track(selection, block->other_track))
        worker_credit_at(worker, node_of_entry(pass, block, block->other_track, zone), block->time_ns,
                         (struct sums){.net = -block->weight});
    if (!selection_has_track(selection, block->track) || birth_of(pass, block)->window_start_ns == INT64_MAX)
        return;
    uint32_t birth_zone = pass->needs_zones ? map_get(&pass->birth_zones, birth_key(block)) : ROOT_PATH + 1;
    if (birth_zone)
        credit_freed_block(pass, block, birth_zone - 1);
    else
        array_push(&pass->waiting_frees, *block);
}

static void credit_older_blocks(struct entry_pass *pass)
{
    struct worker *worker = pass->worker;
    interval_array births = {0};
    array_each (block, &pass->waiting_frees)
        array_push(&births, (struct interval){block->born_ns, block->born_ns + 1});
    intervals_merge(&births);
    walk_entries(&(struct entry_walk){&worker->capture, worker->measure->series, &births, &worker->paths,
                                      note_birth, .context = pass});
    array_each (block, &pass->waiting_frees)
        credit_freed_block(pass, block, MAX(map_get(&pass->birth_zones, birth_key(block)), 1) - 1);
    array_free(&births);
}

void pass_over_entries(struct worker *worker)
{
    const struct measure *measure = worker->measure;
    const struct query *query = measure->query;
    struct capture_series series = *measure->series;
    if (worker->job.first_block) {
        series.blocks.items += worker->job.first_block;
        series.blocks.count -= worker->job.first_block;
    }
    struct entry_pass pass = {
        worker, &series, measure_needs_zones(measure),
        .everything = {{0, INT64_MAX},
                       .end_frame = query->by == BY_FRAME ? measure->earliest_starts.count : 0}};
    walk_entries(&(struct entry_walk){&worker->capture, &series, &worker->reach,
                                      pass.needs_zones ? &worker->paths : NULL, take_entry, &pass,
                                      query->label, measure->wants_frees ? take_free : NULL});
    credit_older_blocks(&pass);
    long_waits_finish(&pass.long_waits, worker);
    array_free(&pass.birth.frames);
    array_free(&pass.taken.frames);
    array_free(&pass.waiting_frees);
    map_free(&pass.birth_zones);
}
