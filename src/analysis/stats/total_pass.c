/* Sums what a thinned capture has stored of its whole run into the call tree. */
#include "analysis/query/walk_entries.h"
#include "analysis/stats/worker.h"
#include "capture/codec/totals.h"
#include "capture/read/series_reader.h"

static uint32_t node_of_row(struct worker *worker, const struct total_key *of, uint32_t track)
{
    const uint32_t groups[GROUPINGS] = {[BY_THREAD] = track,
                                        [BY_TYPE] = of->label,
                                        [BY_LOCK] = of->label,
                                        [BY_OBJECT] = of->label,
                                        [BY_HOLDER] = of->other_track};
    uint32_t root = tree_root(worker, groups[worker->measure->query->by]);
    if (of->site >= FIRST_SITE)
        return tree_child(worker, of->parent ? of->parent : root, of->site, false);
    return tree_skip_lock_wrappers(worker, tree_node_of_stack(worker, root, of->stack), of->state, of->label);
}

/* Returns the row's node. */
static uint32_t add_row(struct worker *worker, const struct total_row *row)
{
    uint32_t node = node_of_row(worker, &row->of, row->of.track);
    struct sums sums = {row->amount, row->count, .unfinished = row->unfinished};
    if (worker->measure->series)
        sums = (struct sums){row->amount, row->count, 0, row->amount, row->count, row->amount};
    worker_add(worker, node, &sums);
    if (row->calls && worker->measure->wants_call_sums)
        call_sums_add(&worker->calls.items[node],
                      (struct call_sums){row->calls, row->call_amount, row->most, ~(uint64_t)row->least});
    return node;
}

static void add_frees(struct worker *worker, const struct total_row *row)
{
    const struct selection *selection = worker->measure->selection;
    if (selection_has_track(selection, row->of.track))
        worker_add(worker, node_of_row(worker, &row->of, row->of.track),
                   &(struct sums){.live = -row->amount, .live_count = -row->count});
    if (selection_has_track(selection, row->of.other_track))
        worker_add(worker, node_of_row(worker, &row->of, row->of.other_track),
                   &(struct sums){.net = -row->amount});
}

/* Each row's parent becomes its own node, for its children. */
static void add_rows(struct worker *worker, total_row_array *rows)
{
    const struct measure *measure = worker->measure;
    enum heap_view view = measure->series ? measure->series->view : HEAP_NO_VIEW;
    array_each (row, rows) {
        struct total_key *of = &row->of;
        of->parent = of->parent ? rows->items[of->parent - 1].of.parent : NO_NODE;
        bool is_wanted = view ? of->state == (view == HEAP_LEAKS ? STATE_LEAKED : STATE_FREED_AT_ONCE)
                              : of->state < STATE_FREED;
        if (!entry_has_label(&worker->capture, &(struct entry){.label = of->label}, measure->query->label))
            of->parent = NO_NODE;
        else if (is_wanted && selection_has_track(measure->selection, of->track))
            of->parent = add_row(worker, row);
        else if (measure->wants_frees && (of->state == STATE_FREED || of->state == STATE_FREED_AT_ONCE))
            add_frees(worker, row);
    }
}

void pass_over_totals(struct worker *worker)
{
    const struct capture *capture = worker->measure->capture;
    const struct capture_series *series = worker->measure->series;
    ptrdiff_t id = series ? (series->view ? capture_heap(capture) : series) - capture->series.items + 1 : 0;
    total_row_array rows = {0};
    array_each (block, &capture->totals) {
        if (block->series != id)
            continue;
        capture_load_totals(&worker->capture, block, &rows);
        add_rows(worker, &rows);
    }
    array_free(&rows);
}
