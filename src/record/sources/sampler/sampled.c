#include "record/sources/sampler/sampled.h"

#include "base/units.h"
#include "capture/write/series_writer.h"
#include "record/stacks/write_facts.h"

enum {
    ENTRY_STEP_NS = 100 /* far finer than an interrupt, and it keeps the time between samples to two bytes */
};

#define NAMING_NS (50 * MILLISECOND_NS)
#define AGENT_PATIENCE_NS (2 * SECOND_NS)

struct pause {
    uint32_t process;
    int64_t start_ns, end_ns;
};

struct sampled {
    struct sampler *sampler;
    struct writer *writer;
    struct series_writer series_writer;
    uint32_t series[SAMPLED_SERIES];
    int64_t origin_ns, caught_up_ns;
    struct sample_batch batch;
    entry_array held[SAMPLED_SERIES];
    struct thread_tracks threads;
    ARRAY(struct pause) pauses;

    struct agent_reader *agent; /* may be NULL */
    entry_array unjoined[SAMPLED_SERIES];
    int64_t trimmed_ns;
};

uint32_t sampled_add_series(struct sampled *sampled, const char *name, const char *unit, struct series flags)
{
    flags.name = writer_text(sampled->writer, name);
    flags.unit = writer_text(sampled->writer, unit);
    return series_writer_add_series(&sampled->series_writer, flags);
}

struct sampler *sampled_sampler(const struct sampled *sampled)
{
    return sampled->sampler;
}

const struct thread_tracks *sampled_threads(const struct sampled *sampled)
{
    return &sampled->threads;
}

struct series_writer *sampled_series_writer(struct sampled *sampled)
{
    return &sampled->series_writer;
}

struct sampled *sampled_open(struct sampler *sampler, const struct sampler_reach *reach,
                             struct writer *writer, int64_t origin_ns)
{
    struct sampled *sampled = memory_zeroed(1, sizeof *sampled);
    *sampled = (struct sampled){
        .sampler = sampler, .writer = writer, .series_writer.writer = writer, .origin_ns = origin_ns};
    thread_tracks_start(&sampled->threads, writer);
    if (reach->hz)
        sampled->series[SERIES_SAMPLES] = sampled_add_series(sampled, "samples", "ns", (struct series){0});
    if (reach->has_waits)
        sampled->series[SERIES_WAITS] =
            sampled_add_series(sampled, "waits", "ns", (struct series){.weights_last = true});
    if (reach->hz)
        sampled->series[SERIES_FAULTS] = sampled_add_series(sampled, "faults", "faults", (struct series){0});
    return sampled;
}

static int64_t capture_time(const struct sampled *sampled, int64_t monotonic_ns)
{
    return MAX(monotonic_ns - sampled->origin_ns, 0);
}

static void take_location(struct sampled *sampled, const struct named_location *named)
{
    struct writer *writer = sampled->writer;
    ARRAY(struct located_function) functions = {0};
    for (size_t i = 0; i < named->function_count; i++) {
        const struct source_function *function = &sampled->batch.functions.items[named->first_function + i];
        struct site site = {writer_text(writer, function->name), writer_text(writer, function->file),
                            writer_text(writer, named->module), function->line};
        struct code_facts facts = write_code_facts(writer, function->unnamed);
        array_push(&functions,
                   (struct located_function){writer_site_with_facts(writer, site, &facts),
                                             function->is_system, function->always_calls, function->offset});
    }
    series_writer_name_location(&sampled->series_writer, named->location, functions.items, functions.count);
    array_free(&functions);
}

static void collect(struct sampled *sampled, bool catch_up)
{
    struct sample_batch *batch = &sampled->batch;
    sample_batch_empty(batch);
    sampler_take(sampled->sampler, batch, catch_up);
    array_each (news, &batch->threads)
        thread_tracks_take_news(&sampled->threads, news, capture_time(sampled, news->time_ns));
    array_each (stack, &batch->stacks)
        series_writer_add_stack(&sampled->series_writer, *stack);
    array_each (named, &batch->locations)
        take_location(sampled, named);
    array_each (missed, &batch->missed) {
        int64_t start_ns = capture_time(sampled, missed->time_ns);
        writer_event(sampled->writer,
                     &(struct event){.kind = EVENT_MISSED_SAMPLES,
                                     .track = sampled->threads.all.items[missed->thread].track,
                                     .time_ns = start_ns,
                                     .duration_ns = capture_time(sampled, missed->end_ns) - start_ns,
                                     .value = missed->count});
    }
    array_each (change, &batch->switches) {
        const struct thread_track *all = sampled->threads.all.items;
        if (all[change->thread].track)
            writer_event(sampled->writer,
                         &(struct event){EVENT_FIBER, all[change->thread].track,
                                         capture_time(sampled, change->time_ns),
                                         .subject = all[change->fiber].track, .value = FIBER_SEEN});
    }
    entry_array *queues = sampled->agent ? sampled->unjoined : sampled->held;
    for (int series = 0; series < SAMPLED_SERIES; series++)
        array_each (entry, &batch->entries[series])
            array_push(&queues[series], *entry);
}

void sampled_collect(struct sampled *sampled)
{
    collect(sampled, false);
}

static void write_stretch(struct sampled *sampled, uint32_t series, struct entry *entry, int64_t start_ns,
                          int64_t end_ns)
{
    if (start_ns >= end_ns || !series)
        return;
    entry->time_ns = start_ns - start_ns % ENTRY_STEP_NS;
    if (series_writer_weights_last(&sampled->series_writer, series))
        entry->weight = end_ns - end_ns % ENTRY_STEP_NS - entry->time_ns;
    series_writer_add_entry(&sampled->series_writer, series, entry);
    entry->count = 0;
}

void sampled_write_entry(struct sampled *sampled, uint32_t series, uint32_t process, struct entry entry,
                         int64_t end_ns)
{
    int64_t start_ns = entry.time_ns;
    array_each (pause, &sampled->pauses) {
        if ((pause->process != process && pause->process != ALL_PROCESSES) || pause->end_ns <= start_ns ||
            pause->start_ns >= end_ns)
            continue;
        write_stretch(sampled, series, &entry, start_ns, pause->start_ns);
        start_ns = pause->end_ns;
    }
    write_stretch(sampled, series, &entry, start_ns, end_ns);
}

static void write_entry(struct sampled *sampled, enum sampled_series series, struct entry entry,
                        int64_t end_ns)
{
    const struct thread_track *tracked = &sampled->threads.all.items[entry.track];
    entry.time_ns = capture_time(sampled, entry.time_ns);
    entry.track = tracked->track;
    entry.other_track = sampled->threads.all.items[entry.other_track].track;
    sampled_write_entry(sampled, sampled->series[series], tracked->process, entry, end_ns);
}

static int64_t end_of(const struct sampled *sampled, enum sampled_series series, const struct entry *entry)
{
    return capture_time(sampled, entry->time_ns + (series == SERIES_WAITS ? entry->weight : 1));
}

static bool waits_for_agent(const struct sampled *sampled, const struct thread_track *tracked, int64_t end_ns,
                            int64_t limit_ns)
{
    return !tracked->track || end_ns > limit_ns ||
           (end_ns > limit_ns - AGENT_PATIENCE_NS &&
            !sampled->agent->has_told(sampled->agent, tracked->process, end_ns));
}

static void join_agent(struct sampled *sampled, int64_t limit_ns)
{
    thread_tracks_add_tracks(&sampled->threads, limit_ns - NAMING_NS);
    for (enum sampled_series series = 0; series < SAMPLED_SERIES; series++) {
        entry_array *unjoined = &sampled->unjoined[series];
        size_t kept = 0;
        array_each (entry, unjoined) {
            const struct thread_track *tracked = &sampled->threads.all.items[entry->track];
            if (tracked->is_agent)
                continue;
            if (waits_for_agent(sampled, tracked, end_of(sampled, series, entry), limit_ns))
                unjoined->items[kept++] = *entry;
            else if (sampled->agent->join(sampled->agent, tracked->track, series,
                                          capture_time(sampled, entry->time_ns), entry))
                array_push(&sampled->held[series], *entry);
        }
        unjoined->count = kept;
    }
    if (limit_ns - sampled->trimmed_ns > SECOND_NS)
        sampled->agent->trim(sampled->agent, (sampled->trimmed_ns = limit_ns) - 2 * AGENT_PATIENCE_NS);
    collect(sampled, false); /* the joined stacks */
}

static void write_held(struct sampled *sampled, int64_t limit_ns, bool is_last)
{
    if (sampled->agent)
        join_agent(sampled, is_last ? INT64_MAX : limit_ns);
    for (int series = 0; series < SAMPLED_SERIES; series++) {
        entry_array *held = &sampled->held[series];
        size_t kept = 0;
        array_each (entry, held) {
            int64_t end_ns = end_of(sampled, (enum sampled_series)series, entry);
            if (end_ns <= limit_ns || is_last)
                write_entry(sampled, (enum sampled_series)series, *entry, MIN(end_ns, limit_ns));
            else
                held->items[kept++] = *entry;
        }
        held->count = kept;
    }
    thread_tracks_end_tracks(&sampled->threads,
                             limit_ns - (sampled->agent && !is_last ? AGENT_PATIENCE_NS : 0));
    /* The sampler hands over every wait within a second or so. */
    size_t kept = 0;
    array_each (pause, &sampled->pauses)
        if (pause->end_ns > limit_ns - 5 * SECOND_NS)
            sampled->pauses.items[kept++] = *pause;
    sampled->pauses.count = kept;
}

void sampled_round(struct sampled *sampled, int64_t limit_ns)
{
    collect(sampled, false);
    write_held(sampled, limit_ns, false);
}

uint64_t sampled_count(const struct sampled *sampled)
{
    return sampled ? series_writer_count(&sampled->series_writer, sampled->series[SERIES_SAMPLES]) : 0;
}

uint64_t sampled_activity(const struct sampled *sampled)
{
    return sampled_count(sampled) +
           (sampled ? series_writer_count(&sampled->series_writer, sampled->series[SERIES_WAITS]) : 0);
}

void sampled_flush(struct sampled *sampled)
{
    series_writer_flush(&sampled->series_writer);
}

void sampled_finish(struct sampled *sampled, int64_t end_ns)
{
    collect(sampled, false);
    write_held(sampled, end_ns, true);
    sampled_flush(sampled);
}

void sampled_free(struct sampled *sampled)
{
    if (!sampled)
        return;
    series_writer_free(&sampled->series_writer);
    sample_batch_free(&sampled->batch);
    for (int series = 0; series < SAMPLED_SERIES; series++) {
        array_free(&sampled->held[series]);
        array_free(&sampled->unjoined[series]);
    }
    thread_tracks_free(&sampled->threads);
    array_free(&sampled->pauses);
    free(sampled);
}

static struct thread_track *thread_at(struct sampled *sampled, enum id_kind kind, struct inner_thread thread,
                                      int64_t time_ns)
{
    if (time_ns >= sampled->caught_up_ns) {
        sampled->caught_up_ns = capture_time(sampled, monotonic_ns());
        collect(sampled, true);
    }
    return thread_tracks_find(&sampled->threads, kind, thread, time_ns);
}

void sampled_follow_agent(struct sampled *sampled, struct agent_reader *agent)
{
    sampled->agent = agent;
    sampled->threads.agent_name = WIRE_AGENT_THREAD;
}

void sampled_leave_to_agent(struct sampled *sampled, uint32_t track, bool is_left)
{
    sampler_leave_to_agent(sampled->sampler, thread_tracks_of_track(&sampled->threads, track)->tid, is_left);
}

void sampled_write_sample(struct sampled *sampled, uint32_t process, struct entry entry)
{
    sampled_write_entry(sampled, sampled->series[SERIES_SAMPLES], process, entry, entry.time_ns + 1);
}

void sampled_name_track(struct sampled *sampled, uint32_t track, uint32_t name)
{
    thread_tracks_of_track(&sampled->threads, track)->is_named = true;
    writer_rename_track(sampled->writer, track, name);
}

uint32_t sampled_process(struct sampled *sampled, struct inner_thread thread, int64_t time_ns)
{
    return sampled ? thread_at(sampled, INNER_ID, thread, time_ns)->process : 0;
}

uint32_t sampled_track(struct sampled *sampled, pid_t tid, int64_t time_ns)
{
    return sampled ? thread_at(sampled, OUTER_ID, (struct inner_thread){.tid = tid}, time_ns)->track : 0;
}

uint32_t sampled_inner_track(struct sampled *sampled, struct inner_thread thread, int64_t time_ns)
{
    return sampled ? thread_at(sampled, INNER_ID, thread, time_ns)->track : 0;
}

/* Without perf events an exec is noticed late, so the first marks may seem to be the earlier program's. */
static struct thread_track *fiber_at(struct sampled *sampled, pid_t pid, uint64_t address, int64_t time_ns)
{
    struct thread_tracks *threads = &sampled->threads;
    struct inner_thread first = {.tid = pid};
    uint32_t process = thread_at(sampled, OUTER_ID, first, time_ns)->process;
    struct thread_track *tracked = thread_tracks_find_fiber(threads, process, address, time_ns);
    return tracked->track
               ? tracked
               : thread_tracks_find_fiber(threads,
                                          thread_tracks_find(threads, OUTER_ID, first, INT64_MAX)->process,
                                          address, time_ns);
}

uint32_t sampled_fiber_track(struct sampled *sampled, pid_t pid, uint64_t address, int64_t time_ns)
{
    if (!sampled)
        return 0;
    struct thread_track *tracked = fiber_at(sampled, pid, address, time_ns);
    if (!tracked->makes_frames || (tracked->end_ns && tracked->end_ns < time_ns)) {
        sampler_adopt_fiber(sampled->sampler, pid, address);
        collect(sampled, false);
        tracked = fiber_at(sampled, pid, address, time_ns);
        tracked->makes_frames = tracked->track;
    }
    return tracked->track;
}

uint32_t sampled_claim_track(struct sampled *sampled, struct inner_thread thread, int64_t time_ns)
{
    struct thread_track *tracked = sampled ? thread_at(sampled, INNER_ID, thread, time_ns) : NULL;
    if (!tracked || !tracked->track || tracked->is_claimed)
        return 0;
    tracked->is_claimed = true;
    return tracked->track;
}

bool sampled_release_track(struct sampled *sampled, uint32_t track)
{
    struct thread_track *tracked = sampled ? thread_tracks_of_track(&sampled->threads, track) : NULL;
    if (tracked && tracked->track)
        tracked->is_released = true;
    return tracked && tracked->track;
}

void sampled_set_paused(struct sampled *sampled, uint32_t process, bool is_paused, int64_t time_ns)
{
    if (!sampled)
        return;
    array_each (pause, &sampled->pauses)
        if (pause->process == process && pause->end_ns == INT64_MAX)
            pause->end_ns = time_ns;
    if (is_paused)
        array_push(&sampled->pauses, (struct pause){process, time_ns, INT64_MAX});
}
