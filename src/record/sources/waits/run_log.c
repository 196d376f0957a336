#include "record/sources/waits/run_log.h"

#include "os/last_run.h"

#include <sched.h>

#define FORGETTING_NS (30 * SECOND_NS)

/* These bound a scan. */
enum {
    MAX_READ_THREADS = 128,
    MAX_FOUND_RUNS = 32,
    MAX_LISTED_THREADS = 1024,
};

struct thread_reading {
    int64_t running_ns, read_ns; /* `read_ns` is 0 before the first */
    struct last_run last;
    int64_t running_at_last_ns;
    bool has_last;
};

struct scan {
    struct run_log *log;
    const struct thread_table *table;
    int64_t start_ns, least_ns;
    size_t reads_left;
    struct found_run {
        struct run run;
        struct last_run last;
    } found[MAX_FOUND_RUNS];
    size_t found_count;
};

/* A thread whose clock has just been read. */
struct candidate {
    pid_t tid;
    struct thread_reading *reading;
    int64_t ran_ns, since_ns; /* without an earlier reading, `since_ns` is 0 and `ran_ns` its whole life's */
};

static bool is_pinned(pid_t tid)
{
    cpu_set_t allowed;
    return !sched_getaffinity(tid, sizeof allowed, &allowed) && CPU_COUNT(&allowed) == 1;
}

static void examine(struct scan *scan, pid_t pid, const struct candidate *candidate)
{
    struct thread_reading *reading = candidate->reading;
    struct last_run last;
    if (candidate->ran_ns < scan->least_ns || scan->found_count == MAX_FOUND_RUNS ||
        !last_run_read(pid, candidate->tid, &last))
        return;
    const struct seen_thread *known = thread_table_thread(scan->table, candidate->tid);
    uint64_t bursts = MAX(last.blockings - reading->last.blockings + last.is_runnable, 1);
    struct run run = {known && !known->is_ours ? known->serial : 0,
                      pid,
                      known ? known->name : procfs_name(pid, pid),
                      last.cpu,
                      .start_ns = candidate->since_ns,
                      .ran_ns = candidate->ran_ns,
                      .burst_ns = last.has_details
                                      ? (reading->running_ns - reading->running_at_last_ns) / (int64_t)bursts
                                      : 0,
                      .has_stayed = (reading->has_last && last.cpu == reading->last.cpu &&
                                     last.migrations == reading->last.migrations) ||
                                    is_pinned(candidate->tid),
                      .goes_on = last.is_runnable};
    reading->last = last;
    reading->running_at_last_ns = reading->running_ns;
    reading->has_last = true;
    if (run.name.text[0] && (last.until_ns || !last.has_details))
        scan->found[scan->found_count++] = (struct found_run){run, last};
}

static bool read_thread(struct scan *scan, pid_t pid, pid_t tid, struct candidate *out)
{
    struct scheduler_times times;
    scan->reads_left--;
    if (!procfs_scheduler_times(pid, tid, &times))
        return false;
    struct ordered_map *threads = &scan->log->threads;
    struct thread_reading *reading = ordered_map_find(threads, 0, (uint64_t)tid)
                                         ?: ordered_map_add(threads, 0, (uint64_t)tid, sizeof *reading);
    if (times.running_ns < reading->running_ns) /* the id has been reused */
        *reading = (struct thread_reading){0};
    *out = (struct candidate){tid, reading, times.running_ns - reading->running_ns, reading->read_ns};
    reading->running_ns = times.running_ns;
    reading->read_ns = scan->start_ns;
    return true;
}

/* Of the recording's own threads, those that are still need no reading. */
static void list_threads(const struct scan *scan, pid_t pid, pid_array *tids)
{
    const struct seen_process *known = thread_table_process(scan->table, pid);
    size_t count = procfs_thread_count(pid);
    if (known && count > MAX_READ_THREADS / 4) {
        array_each (thread, &known->moving)
            array_push(tids, (*thread)->tid);
    } else if (count == 1) {
        array_push(tids, pid);
    } else if (count <= MAX_LISTED_THREADS) {
        procfs_list_threads(pid, tids);
    }
}

static void scan_process(struct scan *scan, struct process_clock *process)
{
    pid_array tids = {0};
    list_threads(scan, process->pid, &tids);
    struct candidate candidates[MAX_READ_THREADS / 2];
    size_t count = 0, turns = MIN(tids.count, MIN(COUNT_OF(candidates), scan->reads_left));
    int64_t sum_ns = 0;
    for (size_t turn = 0; turn < turns; turn++)
        if (read_thread(scan, process->pid, tids.items[process->next_thread++ % tids.count],
                        &candidates[count]))
            sum_ns += candidates[count++].ran_ns;
    for (struct candidate *candidate = candidates; candidate < candidates + count; candidate++) {
        /* What the other threads cannot have used is known more closely, from the process's clock. */
        int64_t rest_ns = turns == tids.count ? process->ran_ns - (sum_ns - candidate->ran_ns) : 0;
        if (!candidate->since_ns || rest_ns > process->ran_ns / 2) {
            candidate->ran_ns = MIN(candidate->ran_ns, rest_ns);
            candidate->since_ns = process->since_ns;
        }
        examine(scan, process->pid, candidate);
    }
    process->ran_ns = 0;
    array_free(&tids);
}

/* `other` is known to have ended by `other_ns`. Two times on one processor's clock can be compared. */
static void date_by(struct found_run *found, const struct last_run *other, int64_t other_ns)
{
    if (other->cpu == found->last.cpu && other->until_ns)
        found->run.end_ns = MIN(found->run.end_ns, other_ns + found->last.until_ns - other->until_ns);
}

/* The reader may have been held up since it last heard of the thread. */
static bool has_run_again(const struct seen_thread *thread)
{
    struct scheduler_times times;
    return !procfs_scheduler_times(thread->process->pid, thread->tid, &times) ||
           times.slices != thread->times.slices + thread->wakeups.slices;
}

static void forget_old_threads(struct run_log *log)
{
    if (log->scanned_ns - log->swept_ns < FORGETTING_NS)
        return;
    ordered_map_each (struct thread_reading, reading, &log->threads)
        if (reading->read_ns < log->swept_ns)
            ordered_map_remove(&log->threads, reading);
    log->swept_ns = log->scanned_ns;
}

void run_log_scan(struct run_log *log, const struct thread_table *table, struct scan_request request)
{
    const struct seen_thread *witness = request.witness;
    struct scan scan = {log, table, monotonic_ns(), MAX(request.least_ns, NOTABLE_RUN_NS),
                        .reads_left = MAX_READ_THREADS};
    if (request.only_pid) {
        process_clocks_read_one(&log->clocks, request.only_pid);
    } else {
        log->scanned_ns = scan.start_ns;
        process_clocks_read(&log->clocks);
    }
    array_each (process, &log->clocks.moved)
        if ((*process)->ran_ns >= scan.least_ns && scan.reads_left && scan.found_count < MAX_FOUND_RUNS)
            scan_process(&scan, *process);
    struct last_run witnessed = {0};
    if (scan.found_count)
        last_run_read(witness->process->pid, witness->tid, &witnessed);
    bool is_off = request.is_witness_off && scan.found_count && !has_run_again(witness);
    int64_t now_ns = monotonic_ns();
    for (struct found_run *found = scan.found; found < scan.found + scan.found_count; found++) {
        struct run *run = &found->run;
        run->end_ns = run->scanned_ns = now_ns;
        date_by(found, &witnessed, is_off ? witness->moved_ns : now_ns);
        for (size_t i = 0; i < scan.found_count; i++)
            date_by(found, &scan.found[i].last, now_ns);
        /* The clock of a running thread lags, so some of its time was used before the last reading. */
        run->start_ns = MIN(run->start_ns, run->end_ns - run->ran_ns);
        log->runs[log->run_count++ % KEPT_RUNS] = *run;
    }
    forget_old_threads(log);
}

void run_log_free(struct run_log *log)
{
    process_clocks_free(&log->clocks);
    ordered_map_free(&log->threads);
}
