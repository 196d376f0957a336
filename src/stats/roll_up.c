/* After a job, turns the sums of nodes into those of rows: for the whole selection, then frame by frame. */
#include "stats/order.h"
#include "stats/worker.h"

#include <stdio.h>

struct row_slot {
    struct row_sums sums;
    uint32_t row;
    bool is_filled;
    i64_array frame_values; /* for each frame of the job that had any, one for each wanted population */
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

/* The values wait for the job's end, so that a row's bags are fetched and locked once for many frames. */
static void keep_frame_values(struct worker *worker, uint32_t number)
{
    static const enum column_id sources[POPULATIONS] = {
        [OF_FRAME_TOTALS] = COLUMN_TOTAL, COLUMN_SELF, COLUMN_COUNT};
    struct row_slot *slot = &worker->row_slots.items[number];
    if (!slot->frame_values.count)
        array_push(&worker->slots_with_frames, number);
    for (enum population population = OF_FRAME_TOTALS; population < POPULATIONS; population++)
        if (worker->measure->wants_bags[population])
            array_push(&slot->frame_values, slot->sums.of[sources[population]]);
}

/* Frames in which a row has nothing are not stored: they are the rest. */
static void give_frame_values(struct measure *measure, struct row_slot *slot)
{
    struct bag *bags = distributions_of(measure->target, slot->row, true)->bags;
    for (const int64_t *value = slot->frame_values.items; value <= array_last(&slot->frame_values);)
        for (enum population population = OF_FRAME_TOTALS; population < POPULATIONS; population++)
            if (measure->wants_bags[population] && *value++ > 0)
                bag_add(&bags[population], value[-1]);
    array_free(&slot->frame_values);
}

static uint32_t group_of_frame(struct measure *measure, uint32_t position)
{
    char name[24];
    size_t number = measure->selection->numbers.items[position];
    snprintf(name, sizeof name, "%zu", number);
    return view_group(measure, intern_string(&measure->stats.texts, name), (uint32_t)number);
}

static void give_cells_of_frame(struct worker *worker, uint32_t position)
{
    struct measure *measure = worker->measure;
    pthread_mutex_lock(&measure->lock);
    measure->is_too_large |= measure->stats.rows.count > ROW_LIMIT;
    uint32_t group = group_of_frame(measure, position);
    array_each (number, &worker->filled_slots) {
        const struct row_slot *slot = &worker->row_slots.items[*number];
        const struct stats_row *row = &measure->stats.rows.items[slot->row];
        if (!measure->is_too_large &&
            stats_row_is_named(&measure->stats, measure->query,
                               row->label.kind == ROW_PART ? row->parent : slot->row))
            add_to_row(measure, stats_cell(&measure->stats, slot->row, group), &slot->sums);
    }
    pthread_mutex_unlock(&measure->lock);
}

static void empty_slots(struct worker *worker)
{
    array_each (number, &worker->filled_slots) {
        worker->row_slots.items[*number].sums = (struct row_sums){0};
        worker->row_slots.items[*number].is_filled = false;
    }
    worker->filled_slots.count = 0;
}

static void finish_frame(struct worker *worker, uint32_t position)
{
    for (uint32_t *last = &worker->last_records.items[position]; *last;
         *last = worker->records.items[*last - 1].earlier)
        worker_add(worker, worker->records.items[*last - 1].node, &worker->records.items[*last - 1].sums);
    roll_up(worker);
    for (size_t at = 0; worker->measure->wants_frame_bags && at < worker->filled_slots.count; at++)
        keep_frame_values(worker, worker->filled_slots.items[at]);
    if (worker->measure->query->by == BY_FRAME)
        give_cells_of_frame(worker, position);
    empty_slots(worker);
}

void worker_finish_job(struct worker *worker)
{
    struct measure *measure = worker->measure;
    pthread_mutex_lock(&measure->lock);
    array_each (node, &worker->listed)
        give_calls(worker, *node);
    pthread_mutex_unlock(&measure->lock);
    roll_up(worker);
    pthread_mutex_lock(&measure->lock);
    array_each (number, &worker->filled_slots)
        add_to_row(measure, worker->row_slots.items[*number].row, &worker->row_slots.items[*number].sums);
    pthread_mutex_unlock(&measure->lock);
    empty_slots(worker);

    array_each (position, &worker->recorded_frames)
        if (worker->last_records.items[*position])
            finish_frame(worker, *position);
    pthread_mutex_lock(&measure->lock);
    array_each (number, &worker->slots_with_frames)
        give_frame_values(measure, &worker->row_slots.items[*number]);
    pthread_mutex_unlock(&measure->lock);
    worker->recorded_frames.count = worker->records.count = worker->slots_with_frames.count = 0;
}
