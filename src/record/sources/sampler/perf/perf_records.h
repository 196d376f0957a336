/* Brings the thread table up to date with the records in the rings. */
#ifndef JUDDER_RECORD_SOURCES_SAMPLER_PERF_PERF_RECORDS_H
#define JUDDER_RECORD_SOURCES_SAMPLER_PERF_PERF_RECORDS_H

#include "record/sources/sampler/cpu_ledger.h"
#include "record/sources/sampler/perf/sampler_events.h"
#include "record/sources/sampler/perf/start_functions.h"
#include "record/sources/sampler/perf/wakeups.h"

/* A sample is visible this long after its time, at the latest. */
#define WRITING_NS (300 * MICROSECOND_NS)

struct processor_state {
    pid_t last_leaver;
    uint64_t leavers_events;     /* the `copy_id` of its switch */
    int64_t unreliable_until_ns; /* samples before this may have been lost or throttled */
};

/* Zeroed but for `table` and `events.options`, it is ready. */
struct perf_records {
    struct thread_table *table;
    struct sampler_events events;
    ARRAY(struct processor_state) processors;
    struct map exits; /* by thread id */
    struct start_functions starts;
    struct wakeups wakeups;
    struct process_account opening; /* of a launched program, until its exec */
    int64_t taken_ns;
};

/* Takes all records up to now, which becomes `taken_ns`. */
void perf_records_take(struct perf_records *records);

/* Counts the time of a thread that is running. */
void perf_records_account(struct perf_records *records, struct seen_thread *thread, int64_t until_ns);

/* Hands over all that the thread has under way. Returns like cpu_ledger_end_thread(). */
struct process_account perf_records_end_thread(struct perf_records *records, struct seen_thread *thread,
                                               enum thread_end end, int64_t time_ns);
void perf_records_free(struct perf_records *records);

#endif
