/* What the sampler hands over. Times are on CLOCK_MONOTONIC, and a track is a thread's serial. */
#ifndef JUDDER_RECORD_SOURCES_SAMPLER_SAMPLE_BATCH_H
#define JUDDER_RECORD_SOURCES_SAMPLER_SAMPLE_BATCH_H

#include "base/memory.h"
#include "capture/model/series_model.h"
#include "native/names/symbolizer.h"
#include "os/procfs.h"

#include <sys/types.h>

#define OWN_THREAD_PREFIX "judder:"
#define LABEL_KERNEL "[kernel]"
#define LABEL_FAULT "[page fault]"
#define LABEL_PREEMPTED "[preempted]"

enum sampled_series {
    SERIES_SAMPLES,
    SERIES_WAITS,
    SERIES_FAULTS,
    SAMPLED_SERIES
};

enum thread_change {
    THREAD_BEGAN,
    THREAD_RENAMED,
    THREAD_ENDED,
};

/* Of a fiber that is followed from outside. A thread has zeros. */
struct fiber_identity {
    uint64_t address;
    const char *kind;    /* the runtime's word for it, which lasts for good */
    uint64_t id;         /* the runtime's, or 0 */
    bool has_successors; /* which took its place when it had ended, and share its track */
};

/* Serials count up from 1. An exec ends a process and its threads, and begins new ones with the same ids. */
struct thread_news {
    enum thread_change change;
    int64_t time_ns;
    uint32_t thread, process;
    pid_t pid, tid;  /* NO_NUMBER in the stand-in for unseen ones */
    pid_t inner_tid; /* in the thread's own pid namespace */
    uint64_t pid_namespace;
    struct task_name name, process_name;
    struct fiber_identity fiber;
    const char *script_name; /* or NULL; it lasts as long as the sampler */
};

struct fiber_switch {
    int64_t time_ns;
    uint32_t thread, fiber; /* the latter may be 0 */
};

struct missed_samples {
    int64_t time_ns, end_ns;
    uint32_t thread; /* 0: any */
    uint64_t count;
};

/* Its strings last as long as the sampler. A location may be named again, and better. */
struct named_location {
    uint32_t location;
    const char *module;
    size_t first_function, function_count;
};

/* Where a function begins. Its strings last as long as the sampler. */
struct found_source {
    uint32_t tag;
    const char *module;
    struct source_function function;
};

struct sample_batch {
    ARRAY(struct thread_news) threads;
    ARRAY(struct stack) stacks; /* their numbers go on from those handed over before */
    entry_array entries[SAMPLED_SERIES];
    ARRAY(struct missed_samples) missed;
    ARRAY(struct fiber_switch) switches;
    ARRAY(struct named_location) locations;
    ARRAY(struct source_function) functions;
};

static inline void sample_batch_empty(struct sample_batch *batch)
{
    batch->threads.count = batch->stacks.count = batch->missed.count = batch->switches.count = 0;
    batch->locations.count = batch->functions.count = 0;
    for (int series = 0; series < SAMPLED_SERIES; series++)
        batch->entries[series].count = 0;
}

static inline void sample_batch_free(struct sample_batch *batch)
{
    array_free(&batch->threads);
    array_free(&batch->stacks);
    array_free(&batch->missed);
    array_free(&batch->switches);
    array_free(&batch->locations);
    array_free(&batch->functions);
    for (int series = 0; series < SAMPLED_SERIES; series++)
        array_free(&batch->entries[series]);
}

#endif
