#include "stats/worker.h"

#include "stats/order.h"

#include <stdio.h>

struct row_slot {
    struct row_sums sums;
    uint32_t row;
    bool is_filled;
};

/* What a node got in one frame, or part of it. */
struct frame_record {
    struct sums sums;
    uint32_t node;
    uint32_t earlier; /* the number of the frame's record before, or 0 */
};

uint32_t worker_slot(struct worker *worker, uint32_t row)
{
    uint32_t number = map_get(&worker->slot_of_row, row);
    if (!number) {
        array_push(&worker->row_slots, (struct row_slot){.row = row});
        map_put(&worker->slot_of_row, row, number = (uint32_t)worker->row_slots.count);
    }
    return number - 1;
}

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

static void sums_add(struct sums *to, const struct sums *more)
{
    to->amount += more->amount;
    to->count += more->count;
    to->unfinished += more->unfinished;
    to->live += more->live;
    to->live_count += more->live_count;
    to->net += more->net;
}

__attribute__((noinline)) static void list_with_ancestors(struct worker *worker, uint32_t node)
{
    size_t first = worker->listed.count;
    for (; node && !worker->views.items[node].is_listed; node = worker->nodes.items[node].parent) {
        worker->views.items[node].is_listed = true;
        array_push(&worker->listed, node);
    }
    for (size_t last = worker->listed.count - 1; first < last; first++, last--)
        array_swap(&worker->listed.items[first], &worker->listed.items[last]);
}

static void add_own(struct worker *worker, uint32_t node, const struct sums *sums)
{
    if (!worker->views.items[node].is_listed)
        list_with_ancestors(worker, node);
    sums_add(&worker->views.items[node].own, sums);
}

void worker_credit(struct worker *worker, uint32_t node, const struct segment *segment,
                   const struct sums *sums)
{
    if (segment->window_start_ns != INT64_MAX)
        add_own(worker, node, sums);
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
    add_own(worker, node, &(struct sums){0});
    call_sums_add(&worker->nodes.items[node].calls, calls_of(count, amount, each));
    if (worker->measure->wants_bags[OF_CALLS])
        bag_add_many(node_bag(&worker->nodes.items[node]), each, (uint64_t)count);
}

/* A zone's count is its calls, but a function's is all the entries that have it on their stack. */
static void follow_link(struct worker *worker, const struct link *link, const struct sums *own,
                        const struct sums *all)
{
    static const struct sums nothing;
    struct row_slot *slot = &worker->row_slots.items[link->slot];
    if (!slot->is_filled)
        array_push(&worker->filled_slots, link->slot);
    slot->is_filled = true;
    int64_t *of = slot->sums.of;
    const struct sums *total = link->flags & TAKES_SUBTREE    ? all
                               : link->flags & TAKES_OWN_PART ? own
                                                              : &nothing;
    of[COLUMN_COUNT] += (worker->measure->series ? total : own)->count;
    of[COLUMN_HITS] += link->flags & TAKES_SELF ? own->count : 0;
    of[COLUMN_TOTAL] += total->amount;
    of[COLUMN_SELF] += link->flags & TAKES_SELF ? own->amount : 0;
    of[COLUMN_UNFINISHED] += own->unfinished;
    of[COLUMN_LIVE] += total->live;
    of[COLUMN_LIVE_COUNT] += total->live_count;
    of[COLUMN_NET] += total->net;
}

/* Moves the sums of the listed nodes into the slots of their rows. */
static void roll_up(struct worker *worker)
{
    while (worker->listed.count) {
        uint32_t node = worker->listed.items[--worker->listed.count];
        struct node_view *view = &worker->views.items[node],
                         *parent = &worker->views.items[worker->nodes.items[node].parent];
        if (view->is_hidden && !worker->measure->series)
            view->own.count = view->own.unfinished = 0;
        sums_add(view->is_hidden ? &parent->own : &view->below, &view->own);
        for (uint32_t at = 0; at < view->link_count; at++)
            follow_link(worker, &worker->links.items[view->first_link + at], &view->own, &view->below);
        sums_add(&parent->below, &view->below);
        view->own = view->below = (struct sums){0};
        view->is_listed = false;
    }
}

static struct distributions *distributions_of(struct tallies *tallies, uint32_t row, bool with_bags)
{
    struct tally *tally = tallies_change(tallies, row);
    if (!tally->distributions)
        tally->distributions = memory_zeroed(1, sizeof *tally->distributions);
    if (with_bags && !tally->distributions->bags)
        tally->distributions->bags = memory_zeroed(POPULATIONS, sizeof(struct bag));
    return tally->distributions;
}

/* A call of a zone is its own alone, but an entry belongs to every function on its stack. */
static void give_calls(struct worker *worker, uint32_t node)
{
    struct node *from = &worker->nodes.items[node];
    for (unsigned flags = TAKES_SUBTREE | TAKES_OWN_PART;
         from->calls.count && worker->measure->wants_calls && node;
         node = worker->measure->series ? worker->nodes.items[node].parent : NO_NODE) {
        const struct node_view *view = &worker->views.items[node];
        for (uint32_t at = 0; at < view->link_count; at++) {
            const struct link *link = &worker->links.items[view->first_link + at];
            if (!(link->flags & flags))
                continue;
            struct distributions *to = distributions_of(worker->measure->target, link->row, from->bag);
            call_sums_add(&to->calls, from->calls);
            if (from->bag)
                bag_merge(&to->bags[OF_CALLS], from->bag);
        }
        flags = view->is_hidden ? flags : TAKES_SUBTREE;
    }
    if (from->bag)
        bag_free(from->bag);
    free(from->bag);
    from->bag = NULL;
    from->calls = (struct call_sums){0};
}

static void add_to_row(struct measure *measure, uint32_t row, const struct row_sums *sums)
{
    struct tally *tally = tallies_change(measure->target, row);
    for (size_t i = 0; i < COUNT_OF(sums->of); i++)
        tally->sums.of[i] += sums->of[i];
}

/* Frames in which a row has nothing are not stored: they are the rest. */
static void add_to_frame_bags(struct measure *measure, const struct row_slot *slot)
{
    static const enum column_id sources[POPULATIONS] = {
        [OF_FRAME_TOTALS] = COLUMN_TOTAL, COLUMN_SELF, COLUMN_COUNT};
    for (enum population population = OF_FRAME_TOTALS; population < POPULATIONS; population++)
        if (measure->wants_bags[population] && slot->sums.of[sources[population]] > 0)
            bag_add(&distributions_of(measure->target, slot->row, true)->bags[population],
                    slot->sums.of[sources[population]]);
}

static uint32_t group_of_frame(struct measure *measure, uint32_t position)
{
    char name[24];
    size_t number = measure->selection->numbers.items[position];
    snprintf(name, sizeof name, "%zu", number);
    return view_group(measure, intern_string(&measure->stats.texts, name), (uint32_t)number);
}

/* Empties the slots into the tallies of the whole selection or, without `frame` NULL, into those by frame. */
static void give_slots(struct worker *worker, const uint32_t *frame)
{
    struct measure *measure = worker->measure;
    pthread_mutex_lock(&measure->lock);
    measure->is_too_large |= measure->stats.rows.count > ROW_LIMIT;
    uint32_t group = frame && measure->query->by == BY_FRAME && !measure->is_too_large
                         ? group_of_frame(measure, *frame)
                         : ALL_ROWS;
    array_each (number, &worker->filled_slots) {
        struct row_slot *slot = &worker->row_slots.items[*number];
        if (frame)
            add_to_frame_bags(measure, slot);
        else
            add_to_row(measure, slot->row, &slot->sums);
        const struct stats_row *row = &measure->stats.rows.items[slot->row];
        if (group && stats_row_is_named(&measure->stats, measure->query,
                                        row->label.kind == ROW_PART ? row->parent : slot->row))
            add_to_row(measure, stats_cell(&measure->stats, slot->row, group), &slot->sums);
        *slot = (struct row_slot){.row = slot->row};
    }
    worker->filled_slots.count = 0;
    pthread_mutex_unlock(&measure->lock);
}

void worker_finish_job(struct worker *worker)
{
    pthread_mutex_lock(&worker->measure->lock);
    array_each (node, &worker->listed)
        give_calls(worker, *node);
    pthread_mutex_unlock(&worker->measure->lock);
    roll_up(worker);
    give_slots(worker, NULL);
    array_each (frame, &worker->recorded_frames) {
        uint32_t *last = &worker->last_records.items[*frame];
        if (!*last)
            continue;
        for (; *last; *last = worker->records.items[*last - 1].earlier)
            add_own(worker, worker->records.items[*last - 1].node, &worker->records.items[*last - 1].sums);
        roll_up(worker);
        give_slots(worker, frame);
    }
    worker->recorded_frames.count = worker->records.count = 0;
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
