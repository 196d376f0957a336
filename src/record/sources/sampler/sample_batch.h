/* What the sampler hands over. Times are on CLOCK_MONOTONIC, and a track is a thread's serial. */
#ifndef JUDDER_SAMPLING_FINDINGS_H
#define JUDDER_SAMPLING_FINDINGS_H

#include "base/memory.h"
#include "capture/series_model.h"
#include "symbols/symbolizer.h"

#include <sys/types.h>

#define OWN_THREAD_PREFIX "judder:"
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

struct task_name {
    char text[16];
};

/* Serials count up from 1. An exec ends a process and its threads, and begins new ones with the same ids. */
struct thread_news {
    enum thread_change change;
    int64_t time_ns;
    uint32_t thread, process;
    pid_t pid, tid;
    pid_t inner_tid; /* in the thread's own pid namespace */
    uint64_t pid_namespace;
    struct task_name name, process_name;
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

struct findings {
    ARRAY(struct thread_news) threads;
    ARRAY(struct stack) stacks; /* their numbers go on from those handed over before */
    entry_array entries[SAMPLED_SERIES];
    ARRAY(struct missed_samples) missed;
    ARRAY(struct named_location) locations;
    ARRAY(struct source_function) functions;
};

static inline void findings_empty(struct findings *findings)
{
    findings->threads.count = findings->stacks.count = findings->missed.count = 0;
    findings->locations.count = findings->functions.count = 0;
    for (int series = 0; series < SAMPLED_SERIES; series++)
        findings->entries[series].count = 0;
}

static inline void findings_free(struct findings *findings)
{
    array_free(&findings->threads);
    array_free(&findings->stacks);
    array_free(&findings->missed);
    array_free(&findings->locations);
    array_free(&findings->functions);
    for (int series = 0; series < SAMPLED_SERIES; series++)
        array_free(&findings->entries[series]);
}

#endif
