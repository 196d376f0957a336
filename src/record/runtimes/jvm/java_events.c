#include "record/runtimes/jvm/java_events.h"

#include "base/error.h"
#include "base/units.h"
#include "record/runtimes/jvm/java_names.h"
#include "record/runtimes/jvm/java_stacks.h"
#include "record/sources/alloc/heaps.h"
#include "record/sources/locks/lock_waits.h"

#include <errno.h>

#define LARGEST_AMOUNT (INT64_C(1) << 44)
#define COLLECTION_TRACK "GC"
#define LONGEST_SAMPLE_NS SECOND_NS

static const char *const gap_labels[JAVA_WHOLE] = {"[no Java frames]",
                                                   "[agent not ready]",
                                                   "[during a collection]",
                                                   "[unknown native code]",
                                                   "[unwalkable native code]",
                                                   "[unknown Java code]",
                                                   "[unwalkable Java code]",
                                                   "[unknown state]",
                                                   "[thread exiting]",
                                                   "[deoptimizing]",
                                                   "[at a safepoint]",
                                                   "[native thread]",
                                                   "[between ticks]",
                                                   "[unknown reason]",
                                                   "[method entry or exit]",
                                                   "[virtual dispatch]",
                                                   "[JVM runtime]",
                                                   "[intrinsic]"};

/* A record with its ids in the capture. */
struct java_event {
    struct java_record record;
    struct process *process;
    int64_t time_ns;
    uint32_t track, stack, label;
};

struct java_events {
    struct agent_reader reader;
    const struct judder_record_options *options;
    const struct java_settings *settings;
    struct sampled *sampled;
    const struct timebase *timebase;
    struct java_stacks stacks;
    struct java_names names;
    struct heaps heaps;
    struct lock_waits locks;
    ARRAY(struct java_event) waiting; /* for their stacks to be written */
    struct map unseen_tracks;
    struct map first_begin_us; /* by track; it is never 0 */
    int64_t heap_ns;
    uint64_t failures[JAVA_WHOLE];
    bool has_agent, has_method, has_mark, has_native_method, lacks_breakpoints;
};

/* Where threads are found by polling, a short one may have gone unseen. */
static uint32_t track_of(struct java_events *java, struct process_tracks *processes,
                         const struct java_event *event)
{
    pid_t tid = event->record.tid;
    uint64_t key = map_key(event->process->serial, (uint32_t)tid);
    uint32_t track = map_get(&java->unseen_tracks, key);
    if (!track)
        track = sampled_inner_track(java->sampled, (struct inner_thread){event->process->pid_namespace, tid},
                                    event->time_ns);
    if (!track)
        map_put(&java->unseen_tracks, key,
                track = process_tracks_add_track(processes, event->process, TRACK_THREAD, tid, 0,
                                                 event->time_ns));
    return track;
}

/* One thread of the system may be several Java threads in turn, as "main" ends up as "DestroyJavaVM". The
 * first gives it its name. */
static void take_thread(struct java_events *java, const struct java_event *event)
{
    enum java_kind kind = event->record.kind;
    if (kind != JAVA_THREAD_NAME) {
        java_stacks_follow(&java->stacks, event->track, kind == JAVA_THREAD_BEGIN, event->time_ns);
        sampled_leave_to_agent(java->sampled, event->track, kind == JAVA_THREAD_BEGIN);
    }
    uint32_t begin_us = (uint32_t)(event->time_ns / MICROSECOND_NS) | 1,
             first_us = map_get(&java->first_begin_us, event->track);
    if (!event->record.name || (first_us && first_us != begin_us))
        return;
    map_put(&java->first_begin_us, event->track, begin_us);
    sampled_name_track(java->sampled, event->track,
                       arena_names_string(java->names.names, event->record.name));
}

static void take_sample(struct java_events *java, struct java_event *event)
{
    struct sampler *sampler = sampled_sampler(java->sampled);
    struct java_record *record = &event->record;
    record->period_ns = (uint32_t)MIN(MAX(record->period_ns, java->settings->period_ns), LONGEST_SAMPLE_NS);
    record->amount = MIN(record->amount, LONGEST_SAMPLE_NS / record->period_ns);
    if (event->stack) {
        java_stacks_add(&java->stacks, event->track,
                        (struct sighting){event->time_ns, .stack = event->stack});
        if (record->id < JAVA_WHOLE)
            event->stack = sampler_add_leaf(sampler, event->stack, gap_labels[record->id]);
    } else {
        size_t failure = MIN(record->id, JAVA_OTHER_FAILURE);
        java->failures[failure] += (uint64_t)record->amount;
        event->stack =
            sampler_add_leaf(sampler, sampler_add_leaf(sampler, 0, LABEL_NO_STACK), gap_labels[failure]);
    }
    if (record->detail != JAVA_IN_USER_MODE)
        event->stack = sampler_add_leaf(sampler, event->stack,
                                        record->detail == JAVA_IN_FAULT ? LABEL_FAULT : LABEL_KERNEL);
}

static void write_loss(struct writer *writer, const struct java_event *event, int64_t since_ns)
{
    enum java_kind lost = event->record.detail;
    struct event loss = {lost == JAVA_SAMPLE ? EVENT_MISSED_SAMPLES : EVENT_DROPPED, .time_ns = since_ns,
                         .duration_ns = event->time_ns - since_ns, .value = (uint64_t)event->record.amount};
    writer_event(writer, &loss);
    loss.kind = EVENT_DROPPED_MARKS;
    if (lost == JAVA_MARK)
        writer_event(writer, &loss);
}

static void write_collection(struct process_tracks *processes, const struct java_event *event)
{
    struct writer *writer = processes->writer;
    uint32_t site = writer_site(
        writer, (struct site){writer_text(writer, COLLECTION_ZONE), .category = writer_text(writer, "gc")});
    writer_event(writer, &(struct event){EVENT_SPAN,
                                         process_tracks_keyed_track(processes, event->process, TRACK_SPANS,
                                                                    writer_text(writer, COLLECTION_TRACK),
                                                                    event->time_ns),
                                         event->time_ns, event->record.amount, .subject = site});
}

static void write_mark(const struct java_events *java, struct writer *writer, const struct java_event *event)
{
    writer_event(writer, &(struct event){EVENT_MARK, event->track, event->time_ns, event->record.amount,
                                         writer_text(writer, java->settings->method),
                                         .value = java->settings->flags & JAVA_WANTS_CALLS ? MARK_CALL
                                                                                           : MARK_FUNCTION});
}

static void write_rate(struct writer *writer, int64_t period_ns)
{
    char *hz = string_format("%" PRId64, SECOND_NS / MAX(period_ns, SECOND_NS / HIGHEST_HZ));
    writer_property(writer, PROPERTY_FRAMES_HZ, hz);
    free(hz);
}

static void warn(const struct java_events *java, const char *warning)
{
    if (java->options->on_warning)
        java->options->on_warning(java->options->context, warning);
}

static void take_finding(struct java_events *java, enum java_finding finding)
{
    if (finding == JAVA_BREAKPOINTS_TAKEN)
        warn(java, "there are no frames: a debugger or another agent has the JVM's breakpoints");
    java->has_method |= finding == JAVA_METHOD_IS_WATCHED;
    java->has_native_method |= finding == JAVA_METHOD_IS_NATIVE;
    java->lacks_breakpoints |= finding == JAVA_BREAKPOINTS_TAKEN;
}

static bool take_event(struct java_events *java, struct process_tracks *processes, struct java_event *event)
{
    const struct java_record *record = &event->record;
    struct writer *writer = processes->writer;
    switch (record->kind) {
    case JAVA_PROGRESS:
        if (!java->has_agent)
            writer_property(writer, PROPERTY_COLLECTIONS, COLLECTION_TRACK);
        java->has_agent = true;
        java_stacks_progress(&java->stacks, event->process->serial,
                             record->time_ns == INT64_MAX ? INT64_MAX : event->time_ns);
        return true;
    case JAVA_LOSS:
        write_loss(writer, event, MAX(event->time_ns - 10 * MILLISECOND_NS, 0));
        return true;
    case JAVA_WARNING:
        warn(java, writer_string_text(writer, arena_names_string(java->names.names, record->name)));
        return true;
    case JAVA_THREAD_BEGIN:
    case JAVA_THREAD_NAME:
    case JAVA_THREAD_END:
        take_thread(java, event);
        return true;
    case JAVA_SNAPSHOT:
        java_stacks_add(
            &java->stacks, event->track,
            (struct sighting){event->time_ns, event->stack, record->detail % JAVA_STATES, record->amount});
        return true;
    case JAVA_COLLECTION:
        write_collection(processes, event);
        return true;
    case JAVA_METHOD_FOUND:
        take_finding(java, record->detail);
        return true;
    case JAVA_RATE:
        write_rate(writer, record->amount);
        return true;
    case JAVA_LONG_CALL:
        java->has_mark = true;
        writer_event(writer, &(struct event){EVENT_FRAME_OPEN, event->track, .time_ns = event->time_ns});
        return true;
    case JAVA_MARK:
        java->has_mark = true;
        write_mark(java, writer, event);
        return true;
    case JAVA_SAMPLE:
        take_sample(java, event);
        break;
    default:
        if (!(record->kind <= JAVA_FREE ? java->heaps.series && record->id : java->locks.series))
            return false;
        event->label = record->name ? java_location(&java->names, record->name) : 0;
        event->stack =
            event->stack ? event->stack : sampler_add_leaf(sampled_sampler(java->sampled), 0, LABEL_NO_STACK);
    }
    array_push(&java->waiting, *event);
    return true;
}

static bool has_thread(enum java_kind kind)
{
    return kind >= JAVA_MARK ||
           (kind >= JAVA_THREAD_BEGIN && kind <= JAVA_LOCK_WAIT_END && kind != JAVA_FREE);
}

static bool take_record(struct agent_reader *reader, struct arena_names *names,
                        struct process_tracks *processes, struct process *process, const void *body,
                        size_t body_bytes)
{
    struct java_events *java = (struct java_events *)reader;
    struct java_event event = {.process = process};
    struct java_record *record = &event.record;
    if (body_bytes < sizeof *record)
        return false;
    memcpy(record, body, sizeof *record);
    int64_t origin_ns = java->timebase->origin_ns, limit_ns = timebase_limit_ns(java->timebase);
    event.time_ns = MIN(MAX(record->time_ns, origin_ns) - origin_ns, limit_ns);
    if (record->kind >= JAVA_KINDS || record->amount < 0 || record->amount > LARGEST_AMOUNT ||
        (has_thread(record->kind) && record->tid <= 0))
        return false;
    if (record->kind == JAVA_COLLECTION || record->kind == JAVA_MARK)
        record->amount = MIN(record->amount, limit_ns - event.time_ns);
    /* An attached agent starts a moment before the recording. */
    if (record->time_ns < origin_ns &&
        (record->kind == JAVA_SAMPLE || record->kind == JAVA_ALLOCATION || record->kind == JAVA_COLLECTION))
        return true;
    java->names.names = names;
    event.track = has_thread(record->kind) ? track_of(java, processes, &event) : 0;
    event.stack = java_stack(&java->names, (const char *)body + sizeof *record,
                             (body_bytes - sizeof *record) / sizeof(uint32_t));
    return take_event(java, processes, &event);
}

/* A tick stands for the periods before it, and is spread back over them. */
static void write_samples(struct java_events *java, const struct java_event *event)
{
    enum java_mode mode = event->record.detail;
    struct entry entry = {.weight = event->record.period_ns,
                          .track = event->track,
                          .stack = event->stack,
                          .count = 1,
                          .state = mode == JAVA_IN_USER_MODE ? STATE_USER
                                   : mode == JAVA_IN_FAULT   ? STATE_FAULT
                                                             : STATE_KERNEL};
    for (int64_t period = event->record.amount; period--;) {
        entry.time_ns = MAX(event->time_ns - period * entry.weight, 0);
        sampled_write_sample(java->sampled, event->process->serial, entry);
    }
}

static void write_traced(struct java_events *java, const struct java_event *event)
{
    enum java_kind kind = event->record.kind;
    struct traced_event traced = {.address = event->record.id, .track = event->track, .stack = event->stack};
    if (kind == JAVA_ALLOCATION || kind == JAVA_FREE) {
        traced.operation = kind == JAVA_FREE ? WIRE_FREE : WIRE_ALLOCATE;
        traced.pool = heaps_pool(event->process, event->label);
        traced.bytes = (uint64_t)event->record.amount;
        traced.time_ns = java->heap_ns = MAX(java->heap_ns, event->time_ns);
        heaps_apply(&java->heaps, &traced);
    } else {
        traced.operation = kind == JAVA_LOCK_WAIT ? WIRE_LOCK_WAIT : WIRE_LOCK_WAIT_END;
        traced.process = event->process;
        traced.lock_label = event->label;
        traced.time_ns = event->time_ns;
        lock_waits_apply(&java->locks, &traced);
    }
}

static void write_waiting(struct agent_reader *reader)
{
    struct java_events *java = (struct java_events *)reader;
    if (!java->waiting.count)
        return;
    sampled_collect(java->sampled);
    array_each (event, &java->waiting) {
        if (event->record.kind == JAVA_SAMPLE)
            write_samples(java, event);
        else
            write_traced(java, event);
    }
    java->waiting.count = 0;
}

static void end_process(struct agent_reader *reader, struct process *process)
{
    struct java_events *java = (struct java_events *)reader;
    heaps_end_process(&java->heaps, process);
    lock_waits_end_process(&java->locks, process);
    java_stacks_progress(&java->stacks, process->serial, INT64_MAX);
}

static struct java_stacks *stacks_of(struct agent_reader *reader)
{
    return &((struct java_events *)reader)->stacks;
}

static bool has_told(struct agent_reader *reader, uint32_t process, int64_t time_ns)
{
    return java_stacks_are_known(stacks_of(reader), process, time_ns);
}

static bool join(struct agent_reader *reader, uint32_t track, enum sampled_series series, int64_t time_ns,
                 struct entry *entry)
{
    return java_stacks_join(stacks_of(reader), track, series, time_ns, entry);
}

static void trim(struct agent_reader *reader, int64_t time_ns)
{
    java_stacks_trim(stacks_of(reader), time_ns);
}

static enum java_state only_state(const struct judder_record_options *options)
{
    return options->states < JUDDER_STATE_JAVA_BLOCKED || options->flags & JUDDER_RECORD_NO_SAMPLING
               ? JAVA_RUNNABLE
               : (enum java_state)(options->states - JUDDER_STATE_JAVA_BLOCKED + JAVA_BLOCKED);
}

struct java_events *java_events_open(const struct judder_record_options *options,
                                     const struct java_settings *settings, struct pipeline *pipeline,
                                     const struct timebase *timebase)
{
    struct sampled *sampled = pipeline->sampled;
    struct java_events *java = memory_zeroed(1, sizeof *java);
    *java = (struct java_events){
        {WIRE_JAVA_AGENT, take_record, write_waiting, end_process, has_told, join, trim},
        options,
        settings,
        sampled,
        timebase,
        {sampled_sampler(sampled), .only_state = only_state(options)},
        .names.sampled = sampled,
        .heaps = {sampled_series_writer(sampled), .sampling_bytes = (uint64_t)settings->alloc_interval_bytes,
                  .is_managed = true},
        .locks.sampled = sampled};
    if (settings->alloc_interval_bytes)
        java->heaps.series = sampled_add_series(sampled, "allocs", "bytes", (struct series){.is_heap = true});
    if (settings->flags & JAVA_WANTS_LOCKS)
        java->locks.series =
            sampled_add_series(sampled, "locks", "ns", (struct series){.weights_last = true});
    pipeline_add_agent(pipeline, &java->reader);
    return java;
}

static void describe_failures(const struct java_events *java, struct writer *writer)
{
    char *list = NULL;
    for (size_t failure = 0; failure < JAVA_WHOLE; failure++) {
        if (!java->failures[failure])
            continue;
        char *longer = string_format("%s%s%s %s", list ? list : "", list ? ", " : "",
                                     spell_count(java->failures[failure]).text, gap_labels[failure]);
        free(list);
        list = longer;
    }
    if (list)
        writer_property(writer, "no_stack", list);
    free(list);
}

bool java_events_lack_calls(const struct java_events *java)
{
    return java->has_method && !java->has_mark;
}

static int explain_lack_of_frames(const struct java_events *java)
{
    const char *method = java->settings->method;
    if (java->has_native_method)
        return fail(-ENOTSUP, "there are no frames: '%s' is native, and takes no breakpoint; name its caller",
                    method);
    if (java->has_method)
        return 0;
    if (java->lacks_breakpoints)
        return fail(-EBUSY, "'%s' could not be watched; record without the debugger or the other agent",
                    method);
    return fail(-ESRCH,
                "no JVM has loaded a method '%s', so there are no frames. Name the class that has its code, "
                "not a subclass or an interface; `judder stats --of samples` lists those that ran",
                method);
}

int java_events_finish(struct java_events *java, struct writer *writer)
{
    describe_failures(java, writer);
    if (!java->has_agent)
        warn(java,
             "no JVM loaded the agent, so there are no Java stacks; --jvm needs HotSpot 11 or later, and a "
             "launcher that keeps the environment");
    else if (*java->settings->method && !java->has_mark)
        return explain_lack_of_frames(java);
    return 0;
}

void java_events_free(struct java_events *java)
{
    if (!java)
        return;
    java_stacks_free(&java->stacks);
    array_free(&java->waiting);
    array_free(&java->locks.open);
    map_free(&java->names.locations);
    map_free(&java->unseen_tracks);
    map_free(&java->first_begin_us);
    free(java);
}
