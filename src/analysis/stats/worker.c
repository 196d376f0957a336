/* Finds out which window and frames a moment belongs to, and credits nodes accordingly. */
#include "stats/worker.h"

/* Narrows `around` so that no edge of `other` lies inside it, and returns whether `other` holds the instant.
 */
static bool narrow(struct interval *around, struct interval other, int64_t time_ns)
{
    for (int64_t *edge = (int64_t[]){other.start_ns, other.end_ns}, *end = edge + 2; edge < end; edge++) {
        if (*edge <= time_ns)
            around->start_ns = MAX(around->start_ns, *edge);
        else
            around->end_ns = MIN(around->end_ns, *edge);
    }
    return other.start_ns <= time_ns && time_ns < other.end_ns;
}

void segment_find(struct segment *segment, const struct measure *measure, const struct job *job,
                  int64_t time_ns)
{
    const interval_array *windows = &measure->selection->windows;
    segment->time = (struct interval){INT64_MIN, INT64_MAX};
    segment->window_start_ns = INT64_MAX;
    segment->frames.count = 0;
    size_t after = intervals_first_after(windows, time_ns);
    bool is_in_job = narrow(&segment->time, job->time, time_ns);
    for (size_t at = after - MIN(after, 1); at <= after && at < windows->count; at++)
        if (narrow(&segment->time, windows->items[at], time_ns) && is_in_job)
            segment->window_start_ns = windows->items[at].start_ns;

    /* Frames are in the order of their ends, and may overlap. */
    size_t position =
        job->first_frame < job->end_frame ? first_frame_ending_after(measure->selection, time_ns) : 0;
    position = MIN(position, job->end_frame);
    for (position = MAX(position - MIN(position, 1), job->first_frame); position < job->end_frame;
         position++) {
        if (measure->earliest_starts.items[position] > time_ns) {
            segment->time.end_ns = MIN(segment->time.end_ns, measure->earliest_starts.items[position]);
            break;
        }
        const struct frame *frame = selected_frame(measure->selection, position);
        if (narrow(&segment->time, (struct interval){frame->start_ns, frame_end_ns(frame)}, time_ns))
            array_push(&segment->frames, (uint32_t)position);
    }
}

void worker_list(struct worker *worker, uint32_t node)
{
    size_t first = worker->listed.count;
    for (; node && !worker->views.items[node].is_listed; node = worker->nodes.items[node].parent) {
        worker->views.items[node].is_listed = true;
        array_push(&worker->listed, node);
    }
    for (size_t last = worker->listed.count - 1; first < last; first++, last--)
        array_swap(&worker->listed.items[first], &worker->listed.items[last]);
}

void worker_credit(struct worker *worker, uint32_t node, const struct segment *segment,
                   const struct sums *sums)
{
    if (segment->window_start_ns != INT64_MAX)
        worker_add(worker, node, sums);
    array_each (frame, &segment->frames) {
        if (!worker->recorded_frames.count || *array_last(&worker->recorded_frames) != *frame)
            array_push(&worker->recorded_frames, *frame);
        array_extend(&worker->last_records, *frame + 1);
        array_push(&worker->records, (struct frame_record){*sums, node, worker->last_records.items[*frame]});
        worker->last_records.items[*frame] = (uint32_t)worker->records.count;
    }
}

void worker_credit_at(struct worker *worker, uint32_t node, int64_t time_ns, struct sums sums)
{
    worker_credit(worker, node, segment_at(&worker->segment, worker->measure, &worker->job, time_ns), &sums);
}

void worker_credit_time(struct worker *worker, uint32_t node, int64_t start_ns, int64_t end_ns)
{
    while (start_ns < end_ns) {
        const struct segment *segment = segment_at(&worker->segment, worker->measure, &worker->job, start_ns);
        int64_t until_ns = MIN(end_ns, segment->time.end_ns);
        worker_credit(worker, node, segment, &(struct sums){.amount = until_ns - start_ns});
        start_ns = until_ns;
    }
}

void worker_take_call(struct worker *worker, uint32_t node, struct interval time, int64_t amount,
                      int64_t count)
{
    const interval_array *windows = &worker->measure->selection->windows;
    int64_t last_ns = time.end_ns - (time.end_ns > time.start_ns);
    if (!worker->measure->wants_calls || !count || last_ns < worker->job.time.start_ns ||
        last_ns >= worker->job.time.end_ns)
        return;
    size_t at = intervals_first_after(windows, last_ns);
    if (at == windows->count || windows->items[at].start_ns > time.start_ns)
        return;
    int64_t each = count == 1 ? amount : amount / count;
    worker_add(worker, node, &(struct sums){0});
    call_sums_add(&worker->nodes.items[node].calls, calls_of(count, amount, each));
    if (worker->measure->wants_bags[OF_CALLS])
        bag_add_many(node_bag(&worker->nodes.items[node]), each, (uint64_t)count);
}

void worker_forget_tree(struct worker *worker)
{
    array_each (node, &worker->nodes) {
        if (node->bag)
            bag_free(node->bag);
        free(node->bag);
    }
    array_free(&worker->nodes);
    array_free(&worker->views);
    array_free(&worker->links);
    array_free(&worker->trail);
    array_free(&worker->innermost_of_name);
    array_free(&worker->row_slots);
    map_free(&worker->children);
    map_free(&worker->roots);
    map_free(&worker->of_stack);
    map_free(&worker->of_path);
    map_free(&worker->slot_of_row);
    paths_free(&worker->paths);
}
