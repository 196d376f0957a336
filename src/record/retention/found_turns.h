/* Finds a program's loops while its waits are still at hand, and gives their turns as marks. */
#ifndef JUDDER_RECORD_RETENTION_FOUND_TURNS_H
#define JUDDER_RECORD_RETENTION_FOUND_TURNS_H

#include "analysis/loops/loop_finder.h"
#include "capture/filter/thinned_writer.h"
#include "record/retention/keep_policy.h"

struct stored_loop {
    uint32_t name; /* the string of its key, which the recording defines at its start */
    uint32_t loop; /* its position in the finder, plus 1; or 0 while it is free */
    int64_t period_ns, told_ns;
};

/* Zeroed but for `finder` and the names of `stored`, it is ready. */
struct found_turns {
    struct loop_finder finder;
    struct stored_loop stored[MAX_STORED_LOOPS];
    bool is_beside_marks; /* so only loops of audio are kept */
    int64_t cut_ns;
};

/* Takes the entries of any series. */
void found_turns_take(struct found_turns *turns, uint16_t series, const entry_array *entries);

/* Writes the loops' facts, and adds their new turns to `marks`, with EVENT_FRAME_OPEN for those that take
 * long. */
void found_turns_round(struct found_turns *turns, int64_t now_ns, bool is_end, struct keep_policy *policy,
                       struct thinned_writer *thinned, struct dictionary *dictionary, event_array *marks);

#endif
