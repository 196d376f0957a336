/* Sums every block of the full recording, and finds the zones in it that may be frames. */
#ifndef JUDDER_RECORD_RETENTION_SUMMING_H
#define JUDDER_RECORD_RETENTION_SUMMING_H

#include "base/trie.h"
#include "capture/filter/thinning.h"
#include "record/retention/tally.h"

/* Zeroed but for `known`, it is ready. */
struct summing {
    const struct capture *known;
    TRIE(struct total_row) zones;
    tally_array tallies; /* of the other series */
    int64_t since_ns;
    ARRAY(struct open_row) open;
    ARRAY(entry_array) long_waits; /* by series and track: the one that may yet go on, if it has a count */
    event_array spans;             /* that may yet get a parent */
    event_array frame_zones; /* as marks, and EVENT_FRAME_OPEN for the unfinished; the caller empties it */
};

void summing_take(struct summing *summing, struct block_buffers *buffers, const struct raw_block *block);

/* Writes the sums since the last time, if that is long enough ago. */
void summing_write(struct summing *summing, int64_t now_ns, bool is_end, struct thinned_writer *thinned);
void summing_free(struct summing *summing);

#endif
