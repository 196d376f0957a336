/* Joins what the sampler and the agent know of Java threads. The sampler has their waits and faults, but
 * cannot unwind Java code. The agent has their stacks, and takes their CPU samples itself. Times are the
 * capture's. */
#ifndef JUDDER_RECORD_RUNTIMES_JVM_JAVA_STACKS_H
#define JUDDER_RECORD_RUNTIMES_JVM_JAVA_STACKS_H

#include "base/map.h"
#include "record/sources/sampler/sampler.h"
#include "wire/java.h"

/* Where the agent saw a thread. */
struct sighting {
    int64_t time_ns;
    uint32_t stack;
    enum java_state state;
    int64_t snapshot_period_ns; /* 0 for a CPU sample */
};

/* Zeroed but for the first two fields, it is ready. */
struct java_stacks {
    struct sampler *sampler;
    enum java_state only_state; /* unless JAVA_RUNNABLE, other waits are left out */
    ARRAY(struct java_track) tracks;
    struct map track_numbers;
    ARRAY(struct java_progress) agents;
};

/* The agent of that process has told all that is older. INT64_MAX says that it has gone. */
void java_stacks_progress(struct java_stacks *java, uint32_t process, int64_t time_ns);
bool java_stacks_are_known(const struct java_stacks *java, uint32_t process, int64_t time_ns);

/* Begins or ends a time in which the agent samples the thread. */
void java_stacks_follow(struct java_stacks *java, uint32_t track, bool is_followed, int64_t time_ns);
void java_stacks_add(struct java_stacks *java, uint32_t track, struct sighting sighting);

/* Gives one of the sampler's entries its Java stack, or returns false if it must be left out. */
bool java_stacks_join(struct java_stacks *java, uint32_t track, enum sampled_series series, int64_t time_ns,
                      struct entry *entry);

/* Frees what no entry that ends after `time_ns` can need. */
void java_stacks_trim(struct java_stacks *java, int64_t time_ns);
void java_stacks_free(struct java_stacks *java);

#endif
