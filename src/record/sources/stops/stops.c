/* Notes when a process that may have frames is stopped, as by Ctrl-Z, SIGSTOP or a debugger. */
#include "os/procfs.h"
#include "record/sources/source.h"

#include <unistd.h>

/* A tracer also holds a thread for a moment at each signal or breakpoint, which is no stop of the program. */
#define LEAST_TRACED_NS (250 * MILLISECOND_NS)

enum {
    LOOKS_PER_ROUND = 8
};

/* Times are the capture's. */
struct stoppable {
    pid_t pid, tid, group;
    uint32_t track;
    bool is_held, is_stopped, is_gone;
    int64_t first_ns, last_ns; /* at which it was seen held */
    uint64_t switches;
};

struct stops {
    struct recording *recording;
    ARRAY(struct stoppable) processes;
    size_t known_tracks, next;
    struct job_stop job_stops[8]; /* the latest, for a process whose first marks arrive after them */
    size_t job_stop_count;
};

static int64_t capture_time(const struct stops *stops, int64_t monotonic_ns)
{
    return monotonic_ns - stops->recording->timebase.origin_ns;
}

static void write_stop(const struct stops *stops, const struct stoppable *process, int64_t start_ns,
                       int64_t end_ns)
{
    start_ns = MAX(start_ns, 0);
    writer_event(
        stops->recording->pipeline.writer,
        &(struct event){EVENT_STOP, process->track, start_ns, .duration_ns = MAX(end_ns - start_ns, 0)});
}

/* A process that has exited no longer tells its group, and was most likely in the program's. */
static bool is_in_job(const struct stoppable *process, const struct job_stop *stop)
{
    pid_t group = getpgid(process->pid);
    group = group < 0 ? process->group : group;
    return process->pid == stop->pid || (stop->group && (group == stop->group || group < 0));
}

static void apply_job_stop(const struct stops *stops, const struct stoppable *process,
                           const struct job_stop *stop)
{
    if (is_in_job(process, stop))
        write_stop(stops, process, capture_time(stops, stop->start_ns), capture_time(stops, stop->end_ns));
}

static void add_new_processes(struct stops *stops)
{
    struct writer *writer = stops->recording->pipeline.writer;
    const u32_array *tracks = writer_timed_tracks(writer);
    for (; stops->known_tracks < tracks->count; stops->known_tracks++) {
        uint32_t id = tracks->items[stops->known_tracks];
        struct track track = writer_track(writer, id);
        bool is_new = track.pid > 0;
        array_each (known, &stops->processes)
            is_new &= writer_track(writer, known->track).process != track.process;
        pid_t pid = (pid_t)track.pid;
        if (!is_new)
            continue;
        array_push(&stops->processes, (struct stoppable){pid, pid, getpgid(pid), .track = id});
        for (size_t i = 0; i < MIN(stops->job_stop_count, COUNT_OF(stops->job_stops)); i++)
            apply_job_stop(stops, array_last(&stops->processes), &stops->job_stops[i]);
    }
}

static bool is_over(char state)
{
    return !state || state == 'Z' || state == 'X';
}

static bool are_all_traced(pid_t pid)
{
    pid_array tids = {0};
    procfs_list_threads(pid, &tids);
    bool are_all = true;
    array_each (tid, &tids) {
        char state = are_all ? procfs_state(pid, *tid) : 't';
        are_all &= state == 't' || is_over(state);
    }
    array_free(&tids);
    return are_all;
}

/* A stop is written when it is first seen, so that the open frame is no hang, and again as a whole. */
static void look_at(const struct stops *stops, struct stoppable *process)
{
    int64_t now_ns = capture_time(stops, monotonic_ns());
    char state = procfs_state(process->pid, process->tid);
    if (is_over(state))
        state = procfs_state(process->pid, process->tid = procfs_live_thread(process->pid));
    process->is_gone = is_over(state);
    bool is_held = state == 'T' || state == 't';
    uint64_t switches =
        is_held ? procfs_status_number(process->pid, process->tid, "voluntary_ctxt_switches", 10) : 0;
    if (process->is_held && (!is_held || switches != process->switches)) {
        if (process->is_stopped)
            write_stop(stops, process, process->first_ns, process->last_ns);
        process->is_held = process->is_stopped = false;
    }
    if (!is_held)
        return;
    /* It was held at some moment between our two readings of the clock. */
    process->first_ns = process->is_held ? process->first_ns : capture_time(stops, monotonic_ns());
    process->last_ns = now_ns;
    process->switches = switches;
    process->is_held = true;
    if (!process->is_stopped &&
        (state == 'T' || (now_ns - process->first_ns >= LEAST_TRACED_NS && are_all_traced(process->pid)))) {
        process->is_stopped = true;
        write_stop(stops, process, process->first_ns, process->last_ns);
    }
}

static int open_stops(struct recording *recording, void **self)
{
    struct stops *stops = *self = memory_zeroed(1, sizeof *stops);
    stops->recording = recording;
    return 0;
}

static int64_t look_for_stops(void *self)
{
    struct stops *stops = self;
    struct job_control *job = &stops->recording->launch.job;
    add_new_processes(stops);
    array_each (stop, &job->stops) {
        array_each (process, &stops->processes)
            apply_job_stop(stops, process, stop);
        stops->job_stops[stops->job_stop_count++ % COUNT_OF(stops->job_stops)] = *stop;
    }
    job->stops.count = 0;

    size_t kept = 0;
    array_each (process, &stops->processes)
        if (!process->is_gone)
            stops->processes.items[kept++] = *process;
    stops->processes.count = kept;
    for (size_t looks = 0; looks < MIN(kept, LOOKS_PER_ROUND); looks++)
        look_at(stops, &stops->processes.items[stops->next++ % kept]);
    /* No signal tells when these stops end. */
    array_each (process, &stops->processes)
        if (process->is_held)
            return QUIET_REST_NS;
    return kept > LOOKS_PER_ROUND ? QUIET_REST_NS : kept ? POLLING_REST_NS : LONGEST_REST_NS;
}

/* Writes the stops that have not ended. */
static int finish_stops(void *self)
{
    struct stops *stops = self;
    look_for_stops(stops);
    array_each (process, &stops->processes)
        if (process->is_stopped)
            write_stop(stops, process, process->first_ns, timebase_limit_ns(&stops->recording->timebase));
    array_free(&stops->processes);
    return 0;
}

const struct record_source stops_source = {
    .open = open_stops, .round = look_for_stops, .finish = finish_stops, .close = free};
