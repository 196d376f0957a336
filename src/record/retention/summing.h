/* Sums every block of the full recording, and finds the zones in it that may be frames. */
#ifndef JUDDER_NIGHT_SUMMING_H
#define JUDDER_NIGHT_SUMMING_H

#include "night/sift.h"
#include "night/tally.h"

/* Zeroed but for `known`, it is ready. */
struct summing {
    const struct capture *known;
    tally_array tallies;
    int64_t since_ns;
    ARRAY(struct open_row) open;
    ARRAY(entry_array) long_waits; /* by series and track: the one that may yet go on, if it has a count */
    event_array spans;             /* that may yet get a parent */
    event_array frame_zones; /* as marks, and EVENT_FRAME_OPEN for the unfinished; the caller empties it */
};

void summing_take(struct summing *summing, struct sifter *sifter, const struct sifted_block *block);

/* Writes the sums since the last time, if that is long enough ago. */
void summing_write(struct summing *summing, int64_t now_ns, bool is_end, struct outlet *outlet);
void summing_free(struct summing *summing);

#endif
