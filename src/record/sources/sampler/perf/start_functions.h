/* Finds the function with which a thread was started, in the log that a launched program keeps. */
#ifndef JUDDER_RECORD_SOURCES_SAMPLER_PERF_START_FUNCTIONS_H
#define JUDDER_RECORD_SOURCES_SAMPLER_PERF_START_FUNCTIONS_H

#include "record/sources/sampler/thread_table.h"
#include "wire/thread_starts.h"

/* Zeroed, it is ready. */
struct start_functions {
    uint32_t module;
    uint64_t address; /* of the log in that module */
    uint32_t process; /* whose log was copied last */
    int64_t copied_ns;
    size_t count;
    struct thread_start log[THREAD_STARTS];
};

/* For the thread that `creator` made at `time_ns`. The module is 0 if that is unknown. */
struct module_location start_functions_find(struct start_functions *starts, const struct seen_thread *creator,
                                            int64_t time_ns);

#endif
