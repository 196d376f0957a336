#include "capture/codec/totals.h"

enum totals_column {
    PLACES,
    NAMES,
    COUNTS,
    AMOUNTS,
    RARITIES,
    CALLS,
    EXTREMES,
};

struct block totals_encode(const total_row_array *rows, byte_array columns[TOTALS_COLUMNS])
{
    struct block block = {.type = BLOCK_TOTALS};
    array_each (row, rows) {
        uint32_t position = (uint32_t)(row - rows->items);
        bytes_put(&columns[PLACES], row->of.parent ? position + 1 - row->of.parent : 0);
        bytes_put(&columns[PLACES], row->of.track);
        bytes_put(&columns[NAMES], row->of.site);
        bytes_put(&columns[NAMES], row->of.stack);
        bytes_put(&columns[COUNTS], (uint64_t)row->count);
        bytes_put(&columns[AMOUNTS], (uint64_t)row->amount);
        bytes_put(&columns[RARITIES], row->of.state);
        bytes_put(&columns[RARITIES], row->of.label);
        bytes_put(&columns[RARITIES], row->of.other_track);
        bytes_put(&columns[RARITIES], (uint64_t)row->unfinished);
        bytes_put(&columns[CALLS], fold_sign(row->calls - row->count));
        bytes_put(&columns[CALLS], fold_sign(row->call_amount - row->amount));
        bytes_put(&columns[EXTREMES], (uint64_t)row->least);
        bytes_put(&columns[EXTREMES], (uint64_t)(row->most - row->least));
        block.track = MAX(block.track, MAX(row->of.track, row->of.other_track));
        block.count += (uint64_t)(row->count + row->unfinished + row->calls);
        block.total += row->amount + row->call_amount;
    }
    return block;
}

/* Takes a value from what the header says that there is in all. */
static int64_t spend(struct cursor *from, uint64_t value, uint64_t *left)
{
    from->broken |= value > *left;
    value = from->broken ? 0 : value;
    *left -= value;
    return (int64_t)value;
}

static uint64_t get_near(struct cursor *from, int64_t base)
{
    return (uint64_t)base + (uint64_t)unfold_sign(cursor_get(from));
}

bool totals_decode(const byte_array *columns, const struct block *block, total_row_array *rows)
{
    struct cursor from[TOTALS_COLUMNS];
    for (int column = 0; column < TOTALS_COLUMNS; column++)
        from[column] = cursor_over(&columns[column]);
    uint64_t counts = block->count, amounts = (uint64_t)block->total;
    for (rows->count = 0; from[PLACES].left && !from[PLACES].broken;) {
        struct total_row row;
        uint32_t distance = (uint32_t)cursor_get_below(&from[PLACES], rows->count + 1);
        row.of.parent = distance ? (uint32_t)rows->count + 1 - distance : 0;
        row.of.track = (uint32_t)cursor_get_below(&from[PLACES], block->track + 1);
        row.of.site = (uint32_t)cursor_get_below(&from[NAMES], ID_LIMIT);
        row.of.stack = (uint32_t)cursor_get_below(&from[NAMES], STACK_LIMIT);
        row.count = spend(&from[COUNTS], cursor_get(&from[COUNTS]), &counts);
        row.amount = spend(&from[AMOUNTS], cursor_get(&from[AMOUNTS]), &amounts);
        row.of.state = (uint32_t)cursor_get_below(&from[RARITIES], STATE_CODES);
        row.of.label = (uint32_t)cursor_get_below(&from[RARITIES], ID_LIMIT);
        row.of.other_track = (uint32_t)cursor_get_below(&from[RARITIES], block->track + 1);
        row.unfinished = spend(&from[RARITIES], cursor_get(&from[RARITIES]), &counts);
        row.calls = spend(&from[CALLS], get_near(&from[CALLS], row.count), &counts);
        row.call_amount = spend(&from[CALLS], get_near(&from[CALLS], row.amount), &amounts);
        row.least = (int64_t)cursor_get_below(&from[EXTREMES], TIME_LIMIT_NS);
        row.most = row.least + (int64_t)cursor_get_below(&from[EXTREMES], TIME_LIMIT_NS);
        from[NAMES].broken |= !block->series && row.of.site < FIRST_SITE;
        array_push(rows, row);
    }
    for (int column = 0; column < TOTALS_COLUMNS; column++)
        if (from[column].broken)
            return false;
    return true;
}

void capture_load_totals(struct capture *capture, const struct block *block, total_row_array *rows)
{
    rows->count = 0;
    if (capture_load(capture, block, &capture->contents) &&
        !totals_decode(capture->contents.columns, block, rows)) {
        capture->damaged_blocks++;
        rows->count = 0;
    }
}

struct total capture_sum_totals(struct capture *capture, const struct capture_series *series,
                                enum entry_state first, enum entry_state last)
{
    total_row_array rows = {0};
    struct total total = {0};
    array_each (block, &capture->totals) {
        if (block->series != (series ? series - capture->series.items + 1 : 0))
            continue;
        capture_load_totals(capture, block, &rows);
        array_each (row, &rows)
            if (row->of.state >= first && row->of.state <= last)
                total = (struct total){total.count + (uint64_t)row->count, total.amount + row->amount};
    }
    array_free(&rows);
    return total;
}
