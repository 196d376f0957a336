/* The totals of one series while they are gathered. */
#ifndef JUDDER_RECORD_RETENTION_TALLY_H
#define JUDDER_RECORD_RETENTION_TALLY_H

#include "capture/codec/totals.h"
#include "capture/filter/thinned_writer.h"

enum {
    TALLY_BLOCK_ROWS = 1 << 17
};

/* Zeroed, it is empty. A row's number is its position plus 1. */
struct tally {
    total_row_array rows;
    struct intern keys;
};

typedef ARRAY(struct tally) tally_array; /* by series; 0 is the zones */

/* Adds the row if it is new. */
uint32_t tally_number(struct tally *tally, struct total_key key);

static inline void total_add_calls(struct total_row *row, int64_t calls, int64_t amount, int64_t least,
                                   int64_t most)
{
    row->least = row->calls && row->least < least ? row->least : least;
    row->most = MAX(row->most, most);
    row->calls += calls;
    row->call_amount += amount;
}

/* Takes over the rows' parents for its own numbers. */
void tally_merge(struct tally *tally, total_row_array *rows);

/* Keeps about that many of the heaviest rows, and gives the sums of the rest to `others_site`. */
void tally_fold(struct tally *tally, size_t most_rows, uint32_t others_site);

void tally_write(const total_row_array *rows, uint16_t series, int64_t first_ns, int64_t last_ns,
                 struct thinned_writer *thinned);
void tally_free(struct tally *tally);

#endif
