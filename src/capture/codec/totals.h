/* The sums that a thinned capture has of all its zones and entries, whether it keeps them or not. */
#ifndef JUDDER_CAPTURE_CODEC_TOTALS_H
#define JUDDER_CAPTURE_CODEC_TOTALS_H

#include "capture/read/reader.h"

#define LABEL_OTHERS "[others]" /* takes the smallest rows, where a cap on the file's size leaves no room */

enum {
    TOTALS_COLUMNS = 7
};

/* A path of zones, or the entries that are alike in all of this. */
struct total_key {
    uint32_t parent; /* of a zone: the position of its parent's row plus 1, or 0 */
    uint32_t track;
    uint32_t site; /* of a zone, or in place of a stack */
    uint32_t stack, state, label, other_track;
};

struct total_row {
    struct total_key of;
    int64_t count, amount; /* of a zone: how many began, and their own time */
    int64_t unfinished;
    int64_t calls, call_amount, least, most; /* of whole zones or entries */
};

typedef ARRAY(struct total_row) total_row_array;

/* Returns the header, but for series and times. */
struct block totals_encode(const total_row_array *rows, byte_array columns[TOTALS_COLUMNS]);

/* Replaces `rows`. Returns false if the columns are malformed or at odds with the header. */
bool totals_decode(const byte_array *columns, const struct block *block, total_row_array *rows);

/* The same for one of `capture->totals`, which is counted as damaged if it cannot be loaded. */
void capture_load_totals(struct capture *capture, const struct block *block, total_row_array *rows);

struct total {
    uint64_t count;
    int64_t amount;
};

/* Of the whole run, in one of a range of states. A series of NULL is the zones. */
struct total capture_sum_totals(struct capture *capture, const struct capture_series *series,
                                enum entry_state first, enum entry_state last);

#endif
