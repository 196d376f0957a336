#include "analysis/ledger.h"

#include "analysis/piece_kinds.h"
#include "analysis/piece_tidying.h"
#include "analysis/walk.h"
#include "analysis/walk_entries.h"
#include "base/units.h"

/* Frames of different threads may overlap, so each entry knows how far any up to it reaches. */
struct by_start {
    struct ledger *ledger;
    int64_t reach_ns;
};

struct filling {
    ARRAY(struct by_start) order;
    int64_t margin_ns;
    struct ledger_paths *paths;
    const struct capture_series *series;
};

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

static size_t first_reaching(const struct filling *filling, int64_t time_ns)
{
    size_t low = 0, high = filling->order.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (filling->order.items[middle].reach_ns > time_ns)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

/* Declares `ledger` as each one that may touch the time from `first_ns` to `last_ns`. */
#define each_ledger_near(ledger, filling, first_ns, last_ns)                            \
    for (size_t at_ = first_reaching(filling, first_ns);                                \
         at_ < (filling)->order.count &&                                                \
         ((ledger) = (filling)->order.items[at_].ledger)->frame->start_ns <= (last_ns); \
         at_++)

static void on_slices(void *context, const struct slices *slices)
{
    const struct filling *filling = context;
    struct ledger *ledger;
    each_ledger_near (ledger, filling, slices->times[0], slices->times[slices->count])
        if (ledger->wants_cells)
            enter_slices(ledger, slices);
}

static void on_entry(void *context, const struct entry *entry, uint32_t zone)
{
    const struct filling *filling = context;
    /* What the samples around it share is good enough for sums, but would be a guess in a rare frame. */
    uint32_t path = entry->state == STATE_UNSEEN
                        ? ROOT_PATH
                        : stack_path(&filling->paths->stacks, ROOT_PATH, entry->stack);
    struct piece piece = {entry->track,
                          entry->other_track,
                          path,
                          zone,
                          !filling->series->is.weights_last ? ACTIVITY_RUNNING
                          : entry->state == STATE_PREEMPTED ? ACTIVITY_PREEMPTED
                                                            : ACTIVITY_BLOCKED,
                          piece_kind(filling->paths, path, entry->state),
                          entry->state == STATE_UNSEEN,
                          entry->time_ns,
                          .end_ns = entry_end_ns(filling->series, entry),
                          .lock = capture_label_text(filling->paths->functions.capture, entry->label),
                          .release_path = stack_path(&filling->paths->stacks, ROOT_PATH, entry->other_stack)};
    struct ledger *ledger;
    each_ledger_near (ledger, filling, piece.start_ns - filling->margin_ns, piece.end_ns) {
        piece.ns = (double)entry_weight_within(
            filling->series, entry, (struct interval){ledger->frame->start_ns, frame_end_ns(ledger->frame)});
        piece_array *pieces = piece.lock ? &ledger->lock_waits : &ledger->pieces;
        if (piece.start_ns < frame_end_ns(ledger->frame) + filling->margin_ns)
            array_push(pieces, piece);
    }
}

static void on_allocation(void *context, const struct entry *entry, uint32_t zone)
{
    const struct filling *filling = context;
    uint64_t key = map_key(entry->stack, zone) ^ entry->track * UINT64_C(0x9e3779b97f4a7c15);
    struct ledger *ledger;
    each_ledger_near (ledger, filling, entry->time_ns, entry->time_ns) {
        if (!ledger->wants_cells || entry->time_ns >= frame_end_ns(ledger->frame))
            continue;
        uint32_t number = map_get(&ledger->allocation_index, key);
        if (!number) {
            struct piece place = {entry->track,
                                  .path = stack_path(&filling->paths->stacks, ROOT_PATH, entry->stack),
                                  .zone = zone};
            note_function_names(filling->paths, place.path);
            array_push(&ledger->allocations, (struct allocation_cell){place, .stack = entry->stack});
            map_put(&ledger->allocation_index, key, number = (uint32_t)ledger->allocations.count);
        }
        ledger->allocations.items[number - 1].count += entry->count;
        ledger->allocations.items[number - 1].bytes += entry->weight;
    }
}

static int compare_starts(const void *a, const void *b)
{
    return COMPARE(((const struct by_start *)a)->ledger->frame->start_ns,
                   ((const struct by_start *)b)->ledger->frame->start_ns);
}

void ledgers_fill(struct ledger *ledgers, size_t count, struct capture *capture, struct ledger_paths *paths)
{
    struct filling filling = {.margin_ns = MIN(3 * paths->period_ns, 15 * MILLISECOND_NS), .paths = paths};
    interval_array windows = {0}, cell_windows = {0};
    for (struct ledger *ledger = ledgers; ledger < ledgers + count; ledger++) {
        array_push(&filling.order, (struct by_start){ledger, frame_end_ns(ledger->frame)});
        array_push(&windows, (struct interval){ledger->frame->start_ns,
                                               frame_end_ns(ledger->frame) + filling.margin_ns});
        if (ledger->wants_cells)
            array_push(&cell_windows,
                       (struct interval){ledger->frame->start_ns, frame_end_ns(ledger->frame)});
    }
    array_sort(&filling.order, compare_starts);
    for (size_t i = 1; i < filling.order.count; i++)
        filling.order.items[i].reach_ns =
            MAX(filling.order.items[i].reach_ns, filling.order.items[i - 1].reach_ns);
    intervals_merge(&windows);
    intervals_merge(&cell_windows);

    struct walk walk = {.capture = capture,
                        .paths = &paths->zones,
                        .windows = &cell_windows,
                        .on_slices = on_slices,
                        .context = &filling};
    walk_zones(&walk);
    walk_spans(&walk);
    const char *const names[] = {"samples", "waits", "locks"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        filling.series = capture_find_series(capture, names[i]);
        walk_entries(&(struct entry_walk){capture, filling.series, &windows,
                                          paths->zones.all.count > 1 ? &paths->zones : NULL, on_entry,
                                          .context = &filling});
    }
    walk_entries(&(struct entry_walk){capture, capture_heap(capture), &cell_windows,
                                      paths->zones.all.count > 1 ? &paths->zones : NULL, on_allocation,
                                      .context = &filling});
    for (struct ledger *ledger = ledgers; ledger < ledgers + count; ledger++)
        ledger_tidy_pieces(ledger, &paths->functions);
    array_free(&windows);
    array_free(&cell_windows);
    array_free(&filling.order);
}

void ledger_free(struct ledger *ledger)
{
    array_free(&ledger->cells);
    array_free(&ledger->pieces);
    array_free(&ledger->allocations);
    map_free(&ledger->index);
    map_free(&ledger->allocation_index);
}

void ledger_paths_start(struct ledger_paths *paths, const struct capture *capture, const char *frame_function)
{
    const struct capture_series *samples = capture_find_series(capture, "samples");
    *paths = (struct ledger_paths){
        .stacks.paths = &paths->functions,
        .frame_function = frame_function,
        .period_ns = samples && samples->count ? samples->total / (int64_t)samples->count : 0,
        .has_waits = capture_find_series(capture, "waits")};
    paths_start(&paths->zones, capture);
    paths_start(&paths->functions, capture);
}

void ledger_paths_free(struct ledger_paths *paths)
{
    paths_free(&paths->zones);
    paths_free(&paths->functions);
    stack_paths_free(&paths->stacks);
    array_free(&paths->kinds);
    array_free(&paths->run_ns);
}

static void list_if_wanted(const struct comparison *comparison, uint32_t track, struct map *listed,
                           u32_array *parts)
{
    uint32_t own_track = comparison->slow->frame->track;
    if (!track || !(comparison->chosen ? comparison->chosen[track] : !own_track || track == own_track) ||
        map_get(listed, track))
        return;
    map_put(listed, track, 1);
    array_push(parts, track == own_track ? OWN_TRACK : track);
}

void comparison_list_tracks(const struct comparison *comparison, u32_array *parts)
{
    struct map listed = {0};
    list_if_wanted(comparison, comparison->slow->frame->track, &listed, parts);
    array_each (cell, &comparison->slow->cells)
        list_if_wanted(comparison, cell->track, &listed, parts);
    array_each (piece, &comparison->slow->pieces)
        list_if_wanted(comparison, piece->track, &listed, parts);
    array_each (cell, &comparison->slow->allocations)
        list_if_wanted(comparison, cell->place.track, &listed, parts);
    map_free(&listed);
}
