/* A source of events, as a row of the table in sources.c. A recording takes the steps below in their order,
 * each with all rows in the table's order. A row leaves out the steps that it does not need. */
#ifndef JUDDER_RECORD_SOURCES_SOURCE_H
#define JUDDER_RECORD_SOURCES_SOURCE_H

#include "record/recording.h"

struct record_source {
    /* Checks its options, and adds what it needs of other sources to the plan. It touches nothing else. */
    int (*plan)(const struct judder_record_options *options, struct recording_plan *plan);

    /* Comes before a program is launched, and is the one step that every row has. The other steps get
     * `*self`, also close() after a failure here. A source that leaves it NULL has no part in them. */
    int (*open)(struct recording *recording, void **self);

    /* The process is known. One that was launched has yet to call exec. */
    int (*follow)(void *self);

    /* The program runs. This is the last chance to fail and leave an earlier capture in its place. */
    int (*confirm)(void *self);

    /* The pipeline is open. */
    void (*begin)(void *self);

    /* Writes what has come, and returns how long it can wait for the next round, up to LONGEST_REST_NS.
     */
    int64_t (*round)(void *self);

    /* The recording's end is about to be fixed, so this must be quick. */
    void (*stop)(void *self);

    /* Writes the rest. A failure is reported once the capture is complete. */
    int (*finish)(void *self);

    /* Lets go of the program, and frees `self`. */
    void (*close)(void *self);
};

#endif
