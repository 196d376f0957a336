#include "analysis/ledger.h"

#include "analysis/walk.h"

/* Frames of different threads may overlap, so each entry knows how far any up to it reaches. */
struct by_start {
    struct ledger *ledger;
    int64_t reach_ns;
};
typedef ARRAY(struct by_start) by_start_array;

static struct ledger_cell *cell_of(struct ledger *ledger, uint32_t track, uint32_t path)
{
    uint32_t number = map_get(&ledger->index, map_key(track, path));
    if (!number) {
        array_push(&ledger->cells, (struct ledger_cell){.track = track, .path = path});
        number = (uint32_t)ledger->cells.count;
        map_put(&ledger->index, map_key(track, path), number);
    }
    return &ledger->cells.items[number - 1];
}

static void enter_slices(struct ledger *ledger, const struct slices *slices)
{
    int64_t start_ns = ledger->frame->start_ns, end_ns = frame_end_ns(ledger->frame);
    for (size_t i = slices_first_reaching(slices, start_ns); i < slices->count && slices->times[i] < end_ns;
         i++) {
        int64_t ns = MIN(slices->times[i + 1], end_ns) - MAX(slices->times[i], start_ns);
        bool begins = slices->flags[i] & SLICE_BEGINS && slices->times[i] >= start_ns;
        if (slices->paths[i] == ROOT_PATH || (!ns && !begins))
            continue;
        struct ledger_cell *cell = cell_of(ledger, slices->track, slices->paths[i]);
        cell->count += begins;
        cell->ns += ns;
        cell->last_end_ns = MAX(cell->last_end_ns, slices->times[i + 1]);
        if (ns >= cell->longest_ns) {
            cell->longest_ns = ns;
            cell->longest_end_ns = slices->times[i + 1];
        }
    }
}

static void on_slices(void *context, const struct slices *slices)
{
    const by_start_array *order = context;
    size_t low = 0, high = order->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (order->items[middle].reach_ns > slices->times[0])
            high = middle;
        else
            low = middle + 1;
    }
    for (; low < order->count && order->items[low].ledger->frame->start_ns <= slices->times[slices->count];
         low++)
        enter_slices(order->items[low].ledger, slices);
}

static int compare_starts(const void *a, const void *b)
{
    return COMPARE(((const struct by_start *)a)->ledger->frame->start_ns,
                   ((const struct by_start *)b)->ledger->frame->start_ns);
}

void ledgers_fill_from_zones(struct ledger *ledgers, size_t count, struct capture *capture,
                             struct paths *paths)
{
    by_start_array order = {0};
    interval_array windows = {0};
    for (struct ledger *ledger = ledgers; ledger < ledgers + count; ledger++) {
        array_push(&order, (struct by_start){ledger, frame_end_ns(ledger->frame)});
        array_push(&windows, (struct interval){ledger->frame->start_ns, frame_end_ns(ledger->frame)});
    }
    array_sort(&order, compare_starts);
    for (size_t i = 1; i < order.count; i++)
        order.items[i].reach_ns = MAX(order.items[i].reach_ns, order.items[i - 1].reach_ns);
    intervals_merge(&windows);
    struct walk walk = {
        .capture = capture, .paths = paths, .windows = &windows, .on_slices = on_slices, .context = &order};
    walk_zones(&walk);
    walk_spans(&walk);
    array_free(&windows);
    array_free(&order);
}

void ledger_free(struct ledger *ledger)
{
    array_free(&ledger->cells);
    map_free(&ledger->index);
}
