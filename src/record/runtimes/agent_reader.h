/* The recorder's end of an agent inside a runtime. The drain gives it the agent's records, and it gives the
 * runtime's stacks to the sampler's entries. A runtime puts this first in its own state. */
#ifndef JUDDER_RECORD_RUNTIMES_AGENT_READER_H
#define JUDDER_RECORD_RUNTIMES_AGENT_READER_H

#include "record/sources/sampler/sample_batch.h"
#include "wire/agent.h"

struct arena_names;
struct process;
struct process_tracks;

/* Times are the capture's. */
struct agent_reader {
    enum wire_agent agent; /* whose records it takes */

    /* Takes what follows the first word of a WIRE_AGENT record's body, which lies in shared memory. Returns
     * false for garbage. */
    bool (*take)(struct agent_reader *reader, struct arena_names *names, struct process_tracks *processes,
                 struct process *process, const void *body, size_t body_bytes);

    /* Comes when all streams have been read, and before any process ends. */
    void (*apply)(struct agent_reader *reader);
    void (*end_process)(struct agent_reader *reader, struct process *process);

    /* Whether the agent in that process, if there is one, has told all up to that time. */
    bool (*has_told)(struct agent_reader *reader, uint32_t process, int64_t time_ns);

    /* Gives one of the sampler's entries its stack, or returns false if it must be left out. */
    bool (*join)(struct agent_reader *reader, uint32_t track, enum sampled_series series, int64_t time_ns,
                 struct entry *entry);

    /* Frees what no entry that ends after `time_ns` can need. */
    void (*trim)(struct agent_reader *reader, int64_t time_ns);
};

/* One reader that stands for those of all runtimes, since a recording may have several. Zeroed, it is empty.
 */
struct agent_readers {
    struct agent_reader all;
    ARRAY(struct agent_reader *) each;
};

void agent_readers_add(struct agent_readers *readers, struct agent_reader *reader);
void agent_readers_free(struct agent_readers *readers);

#endif
