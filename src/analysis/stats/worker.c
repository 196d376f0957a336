/* Finds out which window and frames a moment belongs to, and credits nodes accordingly. */
#include "analysis/stats/worker.h"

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

static inline sum_pair pair_of(const struct sums *sums, enum pair_kind kind)
{
    return kind == PAIR_MAIN   ? (sum_pair){sums->amount, sums->count}
           : kind == PAIR_LIVE ? (sum_pair){sums->live, sums->live_count}
                               : (sum_pair){sums->net, sums->unfinished};
}

void worker_add(struct worker *worker, uint32_t node, const struct sums *sums)
{
    worker->sums[PAIR_MAIN].items[node] += pair_of(sums, PAIR_MAIN);
    worker->sums[PAIR_LIVE].items[node] += pair_of(sums, PAIR_LIVE);
    worker->sums[PAIR_REST].items[node] += pair_of(sums, PAIR_REST);
}

/* The distributions of frames need only the main pair. */
__attribute__((noinline)) static void credit_frames(struct worker *worker, uint32_t node,
                                                    const u32_array *frames, const struct sums *sums)
{
    for (enum pair_kind kind = 0; kind < PAIR_KINDS; kind++) {
        sum_pair pair = pair_of(sums, kind);
        if (kind == PAIR_MAIN || (worker->measure->query->by == BY_FRAME && (pair[AMOUNT] || pair[COUNT])))
            array_each (frame, frames)
                frame_records_add(&worker->frames.records[kind], *frame, node, pair);
    }
}

void worker_credit(struct worker *worker, uint32_t node, const struct segment *segment,
                   const struct sums *sums)
{
    if (segment->window_start_ns != INT64_MAX)
        worker_add(worker, node, sums);
    if (segment->frames.count)
        credit_frames(worker, node, &segment->frames, sums);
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
    if (worker->measure->wants_call_sums)
        call_sums_add(&worker->calls.items[node], calls_of(count, amount, each));
    if (worker->measure->wants_distributions[OF_CALLS])
        distribution_add_many(&worker->call_distributions.items[node], &worker->scratch, each,
                              (uint64_t)count);
}
