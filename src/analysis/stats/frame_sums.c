#include "analysis/stats/frame_sums.h"

#include "analysis/stats/order.h"
#include "analysis/stats/worker.h"

#include <stdio.h>

enum {
    FRAME_POPULATIONS = POPULATIONS - OF_FRAME_TOTALS,
    BATCH_VALUES = 256,
    SLOTS_AHEAD = 4,
};

struct small_values {
    uint16_t of[FRAME_POPULATIONS];
};

/* A row's values in the frames of this job. They wait side by side, since a frame would otherwise touch three
 * distributions for each row, and those of a large tree do not fit in the cache. */
struct recent_frames {
    ARRAY(struct small_values) values;
};

void frame_records_start_run(struct frame_records *records, uint32_t frame)
{
    array_extend(&records->last_runs, frame + 1);
    array_push(&records->runs,
               (struct frame_run){frame, (uint32_t)records->all.count, records->last_runs.items[frame]});
    records->last_runs.items[frame] = (uint32_t)records->runs.count;
}

/* Frames in which a row has nothing are not stored: they are the rest. */
static void add_value(struct worker *worker, uint32_t slot, enum population population, int64_t value)
{
    if (value > 0 && worker->measure->wants_distributions[population])
        distribution_add(&worker->frames.distributions[population].items[slot], &worker->scratch, value);
}

static void keep_values(struct worker *worker)
{
    array_each (slot, &worker->roll_up.filled) {
        const struct recent_frames *recent = &worker->frames.recent.items[*slot];
        if (recent->values.items)
            __builtin_prefetch(recent->values.items + recent->values.count);
    }
    array_each (slot, &worker->roll_up.filled) {
        const struct slot_sums *sums = &worker->roll_up.sums.items[*slot];
        int64_t total = sums->total[AMOUNT], self = sums->self[AMOUNT], count = sums->total[COUNT];
        if ((uint64_t)(total | self | count) < LIST_MARK) {
            array_push(&worker->frames.recent.items[*slot].values,
                       (struct small_values){{(uint16_t)total, (uint16_t)self, (uint16_t)count}});
        } else {
            add_value(worker, *slot, OF_FRAME_TOTALS, total);
            add_value(worker, *slot, OF_FRAME_SELVES, self);
            add_value(worker, *slot, OF_FRAME_COUNTS, count);
        }
    }
}

static void distribute_values_of_slot(struct worker *worker, uint32_t slot, enum population population)
{
    const struct recent_frames *recent = &worker->frames.recent.items[slot];
    for (size_t at = 0; at < recent->values.count;) {
        uint16_t batch[BATCH_VALUES];
        size_t count = 0;
        for (size_t end = MIN(at + BATCH_VALUES, recent->values.count); at < end; at++) {
            batch[count] = recent->values.items[at].of[population - OF_FRAME_TOTALS];
            count += batch[count] != 0;
        }
        distribution_add_small(&worker->frames.distributions[population].items[slot], &worker->scratch, batch,
                               count);
    }
}

static void prefetch_slot(const struct frame_sums *frames, uint32_t slot)
{
    const struct recent_frames *recent = &frames->recent.items[slot];
    for (size_t at = 0; at < MIN(recent->values.count, BATCH_VALUES); at += 8)
        __builtin_prefetch(recent->values.items + at);
    for (enum population population = OF_FRAME_TOTALS; population < POPULATIONS; population++)
        if (frames->distributions[population].count)
            distribution_prefetch(&frames->distributions[population].items[slot]);
}

static void distribute_recent_values(struct worker *worker)
{
    for (uint32_t slot = 0; slot < worker->frames.recent.count; slot++) {
        if (slot + SLOTS_AHEAD < worker->frames.recent.count)
            prefetch_slot(&worker->frames, slot + SLOTS_AHEAD);
        for (enum population population = OF_FRAME_TOTALS; population < POPULATIONS; population++)
            if (worker->measure->wants_distributions[population])
                distribute_values_of_slot(worker, slot, population);
        worker->frames.recent.items[slot].values.count = 0;
    }
}

static uint32_t group_of_frame(struct measure *measure, uint32_t position)
{
    char name[24];
    size_t number = measure->selection->numbers.items[position];
    snprintf(name, sizeof name, "%zu", number);
    return view_group(measure, intern_string(&measure->table->texts, name), (uint32_t)number);
}

static void give_cells(struct worker *worker, enum pair_kind kind, uint32_t position)
{
    struct measure *measure = worker->measure;
    pthread_mutex_lock(&measure->lock);
    bool has_room = measure_has_room(measure);
    uint32_t group = group_of_frame(measure, position);
    array_each (slot, &worker->roll_up.filled) {
        uint32_t id = worker->roll_up.rows.items[*slot].row;
        const struct stats_row *row = &measure->table->rows.items[id];
        if (has_room && stats_row_is_named(measure->table, measure->query,
                                           row->label.kind == ROW_PART ? row->parent : id))
            slot_add_to_row(&worker->roll_up.sums.items[*slot], kind, measure->target,
                            stats_cell(measure->table, id, group));
    }
    pthread_mutex_unlock(&measure->lock);
}

static void finish_frame(struct worker *worker, enum pair_kind kind, uint32_t position)
{
    struct frame_records *records = &worker->frames.records[kind];
    for (uint32_t number = records->last_runs.items[position]; number;) {
        const struct frame_run *run = &records->runs.items[number - 1];
        const struct frame_record *end =
            records->all.items + (number < records->runs.count ? run[1].first_record : records->all.count);
        for (const struct frame_record *record = records->all.items + run->first_record; record < end;
             record++)
            roll_up_add(&worker->roll_up, record->node, record->pair);
        number = run->earlier;
    }
    records->last_runs.items[position] = 0;
    roll_up_fill_slots(&worker->roll_up, kind);
    if (kind == PAIR_MAIN && worker->measure->wants_frame_distributions)
        keep_values(worker);
    if (worker->measure->query->by == BY_FRAME)
        give_cells(worker, kind, position);
}

static void make_room_for_slots(struct worker *worker)
{
    for (enum population population = OF_FRAME_TOTALS; population < POPULATIONS; population++) {
        if (worker->measure->wants_distributions[population]) {
            array_extend(&worker->frames.recent, worker->roll_up.rows.count);
            array_extend(&worker->frames.distributions[population], worker->roll_up.rows.count);
        }
    }
}

void frame_sums_finish_job(struct worker *worker)
{
    for (enum pair_kind kind = 0; kind < PAIR_KINDS; kind++) {
        struct frame_records *records = &worker->frames.records[kind];
        if (!records->all.count)
            continue;
        worker_prepare_roll_up(worker);
        make_room_for_slots(worker);
        array_each (run, &records->runs)
            if (!run->earlier)
                finish_frame(worker, kind, run->frame);
        records->all.count = records->runs.count = 0;
    }
    distribute_recent_values(worker);
}

static void hand_in_population(struct worker *worker, enum population population)
{
    struct measure *measure = worker->measure;
    distribution_array *all = &worker->frames.distributions[population];
    array_each (distribution, all)
        distribution_shorten(distribution, &worker->scratch);
    pthread_mutex_lock(&measure->lock);
    for (uint32_t slot = 0; slot < all->count; slot++) {
        struct slot_rows rows = worker->roll_up.rows.items[slot];
        if (!all->items[slot].length)
            continue;
        distribution_merge(tallies_change_distribution(measure->target, rows.row, population),
                           &worker->scratch, &all->items[slot]);
        if (rows.cell)
            distribution_merge(tallies_change_distribution(measure->target, rows.cell, population),
                               &worker->scratch, &all->items[slot]);
    }
    pthread_mutex_unlock(&measure->lock);
    distributions_free(all);
}

void frame_sums_hand_in(struct worker *worker)
{
    for (enum population population = OF_FRAME_TOTALS; population < POPULATIONS; population++)
        hand_in_population(worker, population);
    array_each (recent, &worker->frames.recent)
        array_free(&recent->values);
    array_free(&worker->frames.recent);
}

void frame_sums_free(struct frame_sums *sums)
{
    for (enum pair_kind kind = 0; kind < PAIR_KINDS; kind++) {
        array_free(&sums->records[kind].all);
        array_free(&sums->records[kind].runs);
        array_free(&sums->records[kind].last_runs);
    }
}
