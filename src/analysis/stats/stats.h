/* Statistics as a table: what a measurement, a diff and a program's own numbers all are, and what reports and
 * exporters read. It needs no capture. A row keeps its id for good, and its parents have lower ones. */
#ifndef JUDDER_ANALYSIS_STATS_STATS_H
#define JUDDER_ANALYSIS_STATS_STATS_H

#include "analysis/query/paths.h"
#include "analysis/query/selection.h"
#include "analysis/stats/columns.h"
#include "base/narrow_array.h"

enum {
    ALL_ROWS = JUDDER_ROW_ALL
};

enum row_kind {
    ROW_ALL,
    ROW_CALLER,
    ROW_NAME,
    ROW_CALLEE,
    ROW_PATH,
    ROW_LINE,
    ROW_OBJECT,
    ROW_PART,   /* what one category has of the object that is its parent; shown as a column of that */
    ROW_GROUPS, /* plus an enum stats_grouping */
};

enum side {
    SIDE_OLD,
    SIDE_NEW,
    SIDES
};

/* What tells a row from its siblings. Names and files are numbers in the table's texts. */
struct row_label {
    uint32_t kind, name, file;
    uint32_t number; /* a line, a track or a frame */
};

struct stats_row {
    struct row_label label;
    uint32_t parent, depth;
    uint32_t group, overall; /* of a cell: one group's part of the row `overall` */
    uint32_t name, category, file, line;
    int64_t tid;
    uint32_t version; /* of its last change */
    bool is_present, is_inactive;
    bool is_on_side[SIDES];
};

/* Where a column appears unless the user chooses. */
enum {
    IN_TEXT = 1,
    IN_DATA = 2
};

struct stats_column {
    const struct judder_column *is;
    enum column_id id; /* in a diff, of the column that it compares */
    bool is_real;
    unsigned shown;
    struct narrow_array values; /* by row */
};

struct frame_range {
    size_t count, first, last;
};

struct stats_side {
    const char *title, *file;
    struct frame_range frames;
    i64_array durations; /* of its frames, ascending */
};

struct stats {
    const char *title, *series, *unit;
    enum stats_view view;
    enum stats_grouping by;
    bool is_zones, is_own;
    struct frame_range frames; /* none unless the query needed them */
    uint64_t cut_stacks;
    bool is_partial; /* some of the selection was left out of the capture, and is not in the sums */
    enum covered covers;
    TRIE(struct stats_row) rows; /* by parent and label; a cell by its overall row and group */
    ARRAY(struct stats_column) columns;
    uint32_t version; /* that changes get now */

    bool is_diff, is_per_frame;
    const char *compared;
    struct stats_side sides[SIDES];

    struct intern texts, labels;
};

void stats_start(struct stats *stats, const char *title, const char *series, const char *unit);
void stats_copy(struct stats *copy, const struct stats *stats);
void stats_free(struct stats *stats);

/* A copy that lasts as long as the table. */
const char *stats_keep(struct stats *stats, const char *text);

static inline const char *stats_text(const struct stats *stats, uint32_t text)
{
    return intern_text(&stats->texts, text);
}

/* These three return a row, and add it if it is new. The cell of ALL_ROWS is its group. */
uint32_t stats_child(struct stats *stats, uint32_t parent, struct row_label label);
uint32_t stats_cell(struct stats *stats, uint32_t overall, uint32_t group);
/* `adopted` holds, by id, what this gave for the other table's earlier rows. */
uint32_t stats_adopt(struct stats *stats, const struct stats *other, uint32_t id, const uint32_t *adopted);

static inline bool stats_is_group(const struct stats_row *row)
{
    return row->label.kind >= ROW_GROUPS;
}

static inline bool stats_has_paths(const struct stats *stats)
{
    return stats->view == VIEW_TREE || stats->view == VIEW_BOTTOM_UP || stats->view == VIEW_OBJECTS ||
           stats->view == VIEW_STACKS;
}

const char *stats_kind_name(const struct stats_row *row);
void stats_path(const struct stats *stats, uint32_t id, name_array *out); /* from the outermost row */
char *stats_key(const struct stats *stats, uint32_t id);                  /* for the caller to free */

/* Returns its position. The definition is copied, with UNIT_OF_SERIES replaced. */
int stats_add_column(struct stats *stats, const struct judder_column *definition, enum column_id id,
                     bool is_real, unsigned shown);

/* These two return a position. In a diff, "self" finds "self_delta". */
int stats_column(const struct stats *stats, const char *name);      /* or -1 */
int stats_find_column(const struct stats *stats, const char *name); /* or fails, with a list */

/* A long double holds any 64-bit integer. NaN stands for no value. */
long double stats_get(const struct stats *stats, uint32_t id, int column);
void stats_set(struct stats *stats, uint32_t id, int column, long double value);

/* The same without marking the row as changed. Returns whether it has. */
bool stats_column_set(struct stats_column *column, uint32_t id, long double value);

/* What is 100 percent of a column: the selection's total or count, and by frame its mean. In a diff, the old.
 */
long double stats_whole(const struct stats *stats, int column);

#endif
