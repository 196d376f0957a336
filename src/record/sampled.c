#include "record/sampled.h"

#include "base/map.h"
#include "base/units.h"
#include "capture/series_writer.h"

enum {
    ENTRY_STEP_NS = 100 /* far finer than an interrupt, and it keeps the time between samples to two bytes */
};

#define NAMING_NS (50 * MILLISECOND_NS)
#define AGENT_PATIENCE_NS (2 * SECOND_NS)

/* One thread from its start, or an exec, to its end. */
struct life {
    uint32_t track, process;
    uint32_t earlier[2]; /* the lives that had its outer and its inner id before */
    int64_t start_ns, end_ns;
    pid_t tid;
    bool is_claimed, is_released, is_named, is_agent;
};

/* In a JVM a track is held back for a moment, since the thread may turn out to be the agent's own. */
struct newborn {
    uint32_t life;
    struct track track;
};

enum id_kind {
    OUTER_ID,
    INNER_ID
};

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
    struct findings findings;
    entry_array held[SAMPLED_SERIES];
    ARRAY(struct life) lives; /* by the sampler's serial */
    struct map latest_life[2], life_of_track;
    u32_array ending; /* lives whose tracks have yet to end */
    ARRAY(struct pause) pauses;

    struct java_stacks java; /* in use if it has a sampler */
    entry_array unjoined[SAMPLED_SERIES];
    ARRAY(struct newborn) newborns;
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
    array_extend(&sampled->lives, 1);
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

static uint64_t inner_key(struct inner_thread thread)
{
    return map_key((uint32_t)thread.pid_namespace, (uint32_t)thread.tid);
}

/* Gives tracks to the newborns that began by `time_ns`, and to that of `life`. */
static void add_tracks(struct sampled *sampled, int64_t time_ns, const struct life *life)
{
    size_t kept = 0;
    array_each (newborn, &sampled->newborns) {
        struct life *own = &sampled->lives.items[newborn->life];
        if (own->is_agent)
            continue;
        if (own->start_ns > time_ns && own != life) {
            sampled->newborns.items[kept++] = *newborn;
            continue;
        }
        own->track = writer_add_track(sampled->writer, newborn->track);
        map_put(&sampled->life_of_track, own->track, newborn->life);
    }
    sampled->newborns.count = kept;
}

static void begin_life(struct sampled *sampled, const struct thread_news *news)
{
    struct life life = {
        .process = 2 * news->process - 1, .start_ns = capture_time(sampled, news->time_ns), .tid = news->tid};
    array_push(&sampled->newborns, (struct newborn){news->thread,
                                                    {TRACK_THREAD, life.process, news->pid, news->tid,
                                                     writer_text(sampled->writer, news->name.text),
                                                     writer_text(sampled->writer, news->process_name.text),
                                                     .start_ns = life.start_ns}});
    const uint64_t keys[] = {[OUTER_ID] = (uint64_t)news->tid,
                             [INNER_ID] =
                                 inner_key((struct inner_thread){news->pid_namespace, news->inner_tid})};
    for (int kind = OUTER_ID; kind <= INNER_ID; kind++) {
        life.earlier[kind] = map_get(&sampled->latest_life[kind], keys[kind]);
        map_put(&sampled->latest_life[kind], keys[kind], news->thread);
    }
    array_push(&sampled->lives, life);
    if (!sampled->java.sampler)
        add_tracks(sampled, INT64_MAX, NULL);
}

/* A short thread can end before the probe's stream of it has been seen, but not before `limit_ns`. */
static void end_tracks(struct sampled *sampled, int64_t limit_ns)
{
    size_t kept = 0;
    array_each (serial, &sampled->ending) {
        const struct life *life = &sampled->lives.items[*serial];
        if (life->end_ns > limit_ns || life->is_claimed != life->is_released)
            sampled->ending.items[kept++] = *serial;
        else if (life->track)
            writer_end_track(sampled->writer, life->track, life->end_ns);
    }
    sampled->ending.count = kept;
}

static void take_news(struct sampled *sampled, const struct thread_news *news)
{
    if (news->change == THREAD_BEGAN)
        begin_life(sampled, news);
    struct life *life = &sampled->lives.items[news->thread];
    life->is_agent |= !life->track && !strcmp(news->name.text, JAVA_AGENT_THREAD);
    if (news->change == THREAD_ENDED) {
        life->end_ns = capture_time(sampled, news->time_ns);
        array_push(&sampled->ending, news->thread);
    } else if (!life->track) {
        array_each (newborn, &sampled->newborns)
            if (newborn->life == news->thread)
                newborn->track.name = writer_text(sampled->writer, news->name.text);
    } else if (news->change == THREAD_RENAMED && !life->is_claimed && !life->is_named) {
        writer_rename_track(sampled->writer, life->track, writer_text(sampled->writer, news->name.text));
    }
}

static void take_location(struct sampled *sampled, const struct named_location *named)
{
    struct writer *writer = sampled->writer;
    ARRAY(struct located_function) functions = {0};
    for (size_t i = 0; i < named->function_count; i++) {
        const struct source_function *function =
            &sampled->findings.functions.items[named->first_function + i];
        struct site site = {writer_text(writer, function->name), writer_text(writer, function->file),
                            writer_text(writer, named->module), function->line};
        array_push(&functions, (struct located_function){writer_site(writer, site), function->is_system,
                                                         function->always_calls});
    }
    series_writer_name_location(&sampled->series_writer, named->location, functions.items, functions.count);
    array_free(&functions);
}

static void collect(struct sampled *sampled, bool catch_up)
{
    struct findings *findings = &sampled->findings;
    findings_empty(findings);
    sampler_take(sampled->sampler, findings, catch_up);
    array_each (news, &findings->threads)
        take_news(sampled, news);
    array_each (stack, &findings->stacks)
        series_writer_add_stack(&sampled->series_writer, *stack);
    array_each (named, &findings->locations)
        take_location(sampled, named);
    array_each (missed, &findings->missed) {
        int64_t start_ns = capture_time(sampled, missed->time_ns);
        writer_event(sampled->writer,
                     &(struct event){.kind = EVENT_MISSED_SAMPLES,
                                     .track = sampled->lives.items[missed->thread].track,
                                     .time_ns = start_ns,
                                     .duration_ns = capture_time(sampled, missed->end_ns) - start_ns,
                                     .value = missed->count});
    }
    entry_array *queues = sampled->java.sampler ? sampled->unjoined : sampled->held;
    for (int series = 0; series < SAMPLED_SERIES; series++)
        array_each (entry, &findings->entries[series])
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
    const struct life *life = &sampled->lives.items[entry.track];
    entry.time_ns = capture_time(sampled, entry.time_ns);
    entry.track = life->track;
    entry.other_track = sampled->lives.items[entry.other_track].track;
    sampled_write_entry(sampled, sampled->series[series], life->process, entry, end_ns);
}

static int64_t end_of(const struct sampled *sampled, enum sampled_series series, const struct entry *entry)
{
    return capture_time(sampled, entry->time_ns + (series == SERIES_WAITS ? entry->weight : 1));
}

static bool waits_for_agent(const struct sampled *sampled, const struct life *life, int64_t end_ns,
                            int64_t limit_ns)
{
    return !life->track || end_ns > limit_ns ||
           (end_ns > limit_ns - AGENT_PATIENCE_NS && !java_stacks_are_known(&sampled->java, life->process, end_ns));
}

static void join_java(struct sampled *sampled, int64_t limit_ns)
{
    add_tracks(sampled, limit_ns - NAMING_NS, NULL);
    for (enum sampled_series series = 0; series < SAMPLED_SERIES; series++) {
        entry_array *unjoined = &sampled->unjoined[series];
        size_t kept = 0;
        array_each (entry, unjoined) {
            const struct life *life = &sampled->lives.items[entry->track];
            if (life->is_agent)
                continue;
            if (waits_for_agent(sampled, life, end_of(sampled, series, entry), limit_ns))
                unjoined->items[kept++] = *entry;
            else if (java_stacks_join(&sampled->java, life->track, series, capture_time(sampled, entry->time_ns),
                                      entry))
                array_push(&sampled->held[series], *entry);
        }
        unjoined->count = kept;
    }
    if (limit_ns - sampled->trimmed_ns > SECOND_NS)
        java_stacks_trim(&sampled->java, (sampled->trimmed_ns = limit_ns) - 2 * AGENT_PATIENCE_NS);
    collect(sampled, false); /* the joined stacks */
}

static void write_held(struct sampled *sampled, int64_t limit_ns, bool is_last)
{
    if (sampled->java.sampler)
        join_java(sampled, is_last ? INT64_MAX : limit_ns);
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
    end_tracks(sampled, limit_ns - (sampled->java.sampler && !is_last ? AGENT_PATIENCE_NS : 0));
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
    findings_free(&sampled->findings);
    for (int series = 0; series < SAMPLED_SERIES; series++) {
        array_free(&sampled->held[series]);
        array_free(&sampled->unjoined[series]);
    }
    java_stacks_free(&sampled->java);
    array_free(&sampled->newborns);
    array_free(&sampled->lives);
    array_free(&sampled->ending);
    array_free(&sampled->pauses);
    map_free(&sampled->latest_life[OUTER_ID]);
    map_free(&sampled->latest_life[INNER_ID]);
    map_free(&sampled->life_of_track);
    free(sampled);
}

/* Without a life, the placeholder at position 0. */
static struct life *life_at(struct sampled *sampled, enum id_kind kind, uint64_t key, int64_t time_ns)
{
    if (time_ns >= sampled->caught_up_ns) {
        sampled->caught_up_ns = capture_time(sampled, monotonic_ns());
        collect(sampled, true);
    }
    struct life *life = &sampled->lives.items[map_get(&sampled->latest_life[kind], key)];
    while (life->start_ns > time_ns && life->earlier[kind])
        life = &sampled->lives.items[life->earlier[kind]];
    if (!life->track)
        add_tracks(sampled, -1, life);
    return life;
}

struct java_stacks *sampled_follow_java(struct sampled *sampled, enum java_state only_state)
{
    sampled->java = (struct java_stacks){sampled->sampler, .only_state = only_state};
    return &sampled->java;
}

void sampled_leave_to_agent(struct sampled *sampled, uint32_t track, bool is_left)
{
    sampler_leave_to_agent(sampled->sampler, sampled->lives.items[map_get(&sampled->life_of_track, track)].tid,
                           is_left);
}

void sampled_write_sample(struct sampled *sampled, uint32_t process, struct entry entry)
{
    sampled_write_entry(sampled, sampled->series[SERIES_SAMPLES], process, entry, entry.time_ns + 1);
}

void sampled_name_track(struct sampled *sampled, uint32_t track, uint32_t name)
{
    sampled->lives.items[map_get(&sampled->life_of_track, track)].is_named = true;
    writer_rename_track(sampled->writer, track, name);
}

uint32_t sampled_process(struct sampled *sampled, struct inner_thread thread, int64_t time_ns)
{
    return sampled ? life_at(sampled, INNER_ID, inner_key(thread), time_ns)->process : 0;
}

uint32_t sampled_track(struct sampled *sampled, pid_t tid, int64_t time_ns)
{
    return sampled ? life_at(sampled, OUTER_ID, (uint64_t)tid, time_ns)->track : 0;
}

uint32_t sampled_inner_track(struct sampled *sampled, struct inner_thread thread, int64_t time_ns)
{
    return sampled ? life_at(sampled, INNER_ID, inner_key(thread), time_ns)->track : 0;
}

uint32_t sampled_claim_track(struct sampled *sampled, struct inner_thread thread, int64_t time_ns)
{
    struct life *life = sampled ? life_at(sampled, INNER_ID, inner_key(thread), time_ns) : NULL;
    if (!life || !life->track || life->is_claimed)
        return 0;
    life->is_claimed = true;
    return life->track;
}

bool sampled_release_track(struct sampled *sampled, uint32_t track)
{
    uint32_t serial = sampled ? map_get(&sampled->life_of_track, track) : 0;
    if (serial)
        sampled->lives.items[serial].is_released = true;
    return serial;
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
