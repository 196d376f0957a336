#include "record/retention/tally.h"

#include "analysis/query/percentile.h"

uint32_t tally_number(struct tally *tally, struct total_key key)
{
    uint32_t number = intern_bytes(&tally->keys, &key, sizeof key);
    if (number > tally->rows.count)
        array_push(&tally->rows, (struct total_row){.of = key});
    return number;
}

static uint32_t add_row(struct tally *tally, const struct total_row *row)
{
    uint32_t number = tally_number(tally, row->of);
    struct total_row *sum = &tally->rows.items[number - 1];
    sum->count += row->count;
    sum->amount += row->amount;
    sum->unfinished += row->unfinished;
    if (row->calls)
        total_add_calls(sum, row->calls, row->call_amount, row->least, row->most);
    return number;
}

void tally_merge(struct tally *tally, total_row_array *rows)
{
    array_each (row, rows) {
        row->of.parent = row->of.parent ? rows->items[row->of.parent - 1].of.parent : 0;
        row->of.parent = add_row(tally, row);
    }
}

/* The weight that a row must exceed, with all below it, to be among the heaviest. */
static int64_t weigh(const total_row_array *rows, size_t most_rows, int64_t *weights)
{
    for (size_t at = rows->count; at--;) {
        weights[at] += rows->items[at].amount;
        if (rows->items[at].of.parent)
            weights[rows->items[at].of.parent - 1] += weights[at];
    }
    int64_t *sorted =
        memcpy(memory_zeroed(rows->count, sizeof *sorted), weights, rows->count * sizeof *sorted);
    qsort(sorted, rows->count, sizeof *sorted, compare_values);
    int64_t bar = sorted[rows->count - 1 - most_rows];
    free(sorted);
    return bar;
}

void tally_fold(struct tally *tally, size_t most_rows, uint32_t others_site)
{
    total_row_array *rows = &tally->rows;
    if (rows->count <= most_rows)
        return;
    int64_t *weights = memory_zeroed(rows->count, sizeof *weights), bar = weigh(rows, most_rows, weights);
    struct map staying_tracks = {0};
    array_each (row, rows)
        if (weights[row - rows->items] > bar)
            map_put(&staying_tracks, row->of.track, true);
    struct tally folded = {0};
    array_each (row, rows) {
        uint32_t parent = row->of.parent ? rows->items[row->of.parent - 1].of.parent : 0;
        bool stays = weights[row - rows->items] > bar;
        row->of.parent = parent;
        if (!stays)
            *row = (struct total_row){{parent, map_get(&staying_tracks, row->of.track) ? row->of.track : 0,
                                       others_site, .state = row->of.state},
                                      row->count,
                                      .amount = row->amount,
                                      .unfinished = row->unfinished};
        uint32_t number = add_row(&folded, row);
        row->of.parent = stays ? number : parent;
    }
    free(weights);
    map_free(&staying_tracks);
    tally_free(tally);
    *tally = folded;
}

void tally_write(const total_row_array *rows, uint16_t series, int64_t first_ns, int64_t last_ns,
                 struct thinned_writer *thinned)
{
    if (!rows->count)
        return;
    array_each (row, rows) {
        copier_use(&thinned->copier, OF_SITE, row->of.site);
        copier_translate_entry(&thinned->copier, &(struct entry){.track = row->of.track,
                                                                 .stack = row->of.stack,
                                                                 .other_track = row->of.other_track,
                                                                 .label = row->of.label});
    }
    series_writer_flush(&thinned->series);
    byte_array columns[TOTALS_COLUMNS] = {0};
    struct block block = totals_encode(rows, columns);
    block.series = series;
    block.first_ns = first_ns;
    block.last_ns = last_ns;
    writer_block(thinned->writer, block, columns, TOTALS_COLUMNS);
    for (int column = 0; column < TOTALS_COLUMNS; column++)
        array_free(&columns[column]);
}

void tally_free(struct tally *tally)
{
    array_free(&tally->rows);
    intern_free(&tally->keys);
    *tally = (struct tally){0};
}
