/* The samples of a Chrome trace: "P" events, the list "samples", and V8's profiles, which come in chunks.
 * They may stand before the functions that they name, so they wait until the file ends. */
#ifndef JUDDER_IMPORT_CHROME_CHROME_SAMPLES_H
#define JUDDER_IMPORT_CHROME_CHROME_SAMPLES_H

#include "base/intern.h"
#include "import/chrome/chrome_threads.h"
#include "import/core/sorter.h"

/* Set the first three and zero the rest. */
struct chrome_samples {
    struct input *input;
    struct builder *builder;
    struct chrome_threads *threads;
    struct sorter waiting;
    struct intern node_ids, profile_ids;
    ARRAY(struct call_node) nodes; /* by number in those two */
    ARRAY(struct chunked_profile) profiles;
    u32_array chain;
    byte_array key;
    uint64_t unknown_stacks;
};

/* An entry of "stackFrames", whose id is given first, since the key does not outlast the reading. */
uint32_t chrome_samples_node(struct chrome_samples *samples, struct chars id);
void chrome_samples_define(struct chrome_samples *samples, uint32_t node, const struct chrome_event *entry);

void chrome_samples_add_event(struct chrome_samples *samples, const struct chrome_event *event,
                              int64_t time_ns);
void chrome_samples_add_listed(struct chrome_samples *samples, const struct chrome_event *entry,
                               int64_t time_ns);

/* Gives them to the builder, and frees. */
void chrome_samples_finish(struct chrome_samples *samples);

#endif
