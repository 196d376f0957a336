#include "output/view_model/boxes.h"

size_t box_rows_coarsen(box_rows *rows, int64_t grain_ns)
{
    size_t left = 0;
    array_each (row, rows) {
        size_t count = row->count;
        row->count = 0;
        for (size_t at = 0; at < count; at++)
            box_row_add(row, row->items[at], grain_ns);
        left += row->count;
    }
    return left;
}

void box_rows_free(box_rows *rows)
{
    array_each (row, rows)
        array_free(row);
    array_free(rows);
}
