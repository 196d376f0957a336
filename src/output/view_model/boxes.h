/* Rows of stretches of time, in which all that is too narrow to draw is merged. */
#ifndef JUDDER_OUTPUT_VIEW_MODEL_BOXES_H
#define JUDDER_OUTPUT_VIEW_MODEL_BOXES_H

#include "base/memory.h"

struct box {
    int64_t start_ns, end_ns;
    int64_t total_ns;
    int64_t rank; /* of the part whose label it bears: the highest */
    uint32_t label;
    uint32_t count : 31, is_unfinished : 1;
};

typedef ARRAY(struct box) box_row;
typedef ARRAY(box_row) box_rows;

static inline struct box box_of(int64_t start_ns, int64_t end_ns, uint32_t label)
{
    return (struct box){start_ns, end_ns, end_ns - start_ns, end_ns - start_ns, label, 1, false};
}

/* Boxes come in the order of time. A row ends up with at most two for each grain. */
static inline void box_row_add(box_row *row, struct box box, int64_t grain_ns)
{
    struct box *last = row->count ? array_last(row) : NULL;
    if (!last || box.end_ns - box.start_ns >= grain_ns || last->end_ns - last->start_ns >= grain_ns ||
        box.start_ns - last->end_ns >= grain_ns) {
        array_push(row, box);
        return;
    }
    last->end_ns = MAX(last->end_ns, box.end_ns);
    last->total_ns += box.total_ns;
    last->count += box.count;
    last->is_unfinished |= box.is_unfinished;
    last->label = box.rank > last->rank ? box.label : last->label;
    last->rank = MAX(box.rank, last->rank);
}

/* Adds rows as needed. */
static inline box_row *box_rows_at(box_rows *rows, size_t level)
{
    array_extend(rows, level + 1);
    return &rows->items[level];
}

/* Merges further, and returns how many boxes are left. */
size_t box_rows_coarsen(box_rows *rows, int64_t grain_ns);
void box_rows_free(box_rows *rows);

#endif
