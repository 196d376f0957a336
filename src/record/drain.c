#include "record/drain.h"

#include "base/units.h"
#include "record/decoder.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

/* A thread can be renamed and then killed with no further event, so the system is asked now and then. */
enum {
    NAME_POLLS_PER_ROUND = 4
};
#define NAME_POLL_INTERVAL_NS (30 * MILLISECOND_NS)

#define SLICE_NS (3 * MILLISECOND_NS)
#define MOST_SLICES 64

struct stream_reader {
    struct stream_state state;
    uint32_t slot;
    int64_t tid;
    uint32_t chunk, at;
    bool skips_chunk; /* it held garbage, so its later words cannot be told apart */
    bool is_broken;   /* the chain itself is garbage */
    bool is_caught_up, has_ended, is_shared;
    uint32_t given_name;
    uint64_t system_name[2];
    int64_t name_polled_ns;
};

struct drain {
    struct wire_arena *arena;
    struct timebase *timebase;
    struct writer *writer;
    struct roster roster;
    struct decoder decoder;
    struct async_spans async;
    ARRAY(struct stream_reader *) streams;
    uint64_t followed_slots[WIRE_SLOTS / 64];
    bool is_chunk_followed[WIRE_CHUNKS + 1];
    uint32_t exhausted; /* enum wire_chunk_size: none was free before this round, and none has come back */
    uint64_t reported_without_slot;
    int64_t previous_round_ns;
    size_t next_name_poll;
};

struct drain *drain_open(struct wire_arena *arena, struct timebase *timebase, struct writer *writer,
                         struct sampled *sampled)
{
    struct drain *drain = memory_zeroed(1, sizeof *drain);
    drain->arena = arena;
    drain->timebase = timebase;
    drain->writer = writer;
    roster_start(&drain->roster, writer);
    drain->roster.sampled = sampled;
    drain->async.roster = &drain->roster;
    drain->decoder = (struct decoder){.writer = writer, .timebase = timebase, .roster = &drain->roster};
    arena_names_start(&drain->decoder.names, arena, writer);
    return drain;
}

void drain_grant_wishes(struct drain *drain, struct wire_wishes wishes)
{
    if (wishes.blocks || wishes.locks)
        drain->decoder.tracing =
            tracing_open(wishes, drain->roster.sampled, &drain->decoder.names, drain->timebase);
}

void drain_trace_calls(struct drain *drain, struct traced_calls *calls)
{
    drain->decoder.calls = calls;
}

static void give_back(struct drain *drain, _Atomic uint64_t *free_bits, uint32_t index)
{
    /* Pairs with the acquire in the probe's take_bit(). */
    atomic_fetch_or_explicit(&free_bits[index / 64], UINT64_C(1) << index % 64, memory_order_release);
    atomic_fetch_add_explicit(&drain->arena->header.returns, 1, memory_order_relaxed);
}

static void give_back_slot(struct drain *drain, uint32_t index)
{
    memset(&drain->arena->slots[index], 0, sizeof(struct wire_slot));
    drain->followed_slots[index / 64] &= ~(UINT64_C(1) << index % 64);
    give_back(drain, drain->arena->free_slots, index);
}

static void give_back_chunk(struct drain *drain, uint32_t number)
{
    if (!number)
        return;
    struct wire_chunk *chunk = wire_chunk(drain->arena, number);
    atomic_store_explicit(&chunk->used, 0, memory_order_relaxed);
    atomic_store_explicit(&chunk->next, 0, memory_order_relaxed);
    drain->is_chunk_followed[number] = false;
    uint32_t size = number <= WIRE_SMALL_CHUNKS ? WIRE_SMALL : WIRE_LARGE;
    if (drain->exhausted & size)
        atomic_fetch_and_explicit(&drain->arena->header.exhausted, ~size, memory_order_relaxed);
    drain->exhausted &= ~size;
    give_back(drain, drain->arena->free_chunks, number - 1);
}

static struct process identity_of(struct drain *drain, const struct wire_slot *slot)
{
    return (struct process){.image = slot->image,
                            .pid = slot->pid,
                            .pid_namespace = slot->pid_namespace,
                            .is_forked = slot->is_forked,
                            .name = arena_names_string(&drain->decoder.names, slot->program_name)};
}

static void follow_stream(struct drain *drain, uint32_t index)
{
    const struct wire_slot *slot = &drain->arena->slots[index];
    int64_t start_ns = timebase_ns(drain->timebase, slot->start_ticks);
    /* A start after the latest reading has been moved back to it, perhaps to before the thread existed. */
    int64_t alive_ns = start_ns < timebase_limit_ns(drain->timebase)
                           ? start_ns
                           : monotonic_ns() - drain->timebase->origin_ns;
    struct process *process = roster_process(&drain->roster, identity_of(drain, slot), alive_ns);
    struct stream_reader *stream = memory_zeroed(1, sizeof *stream);
    *stream = (struct stream_reader){
        .state.process = process, .slot = index, .tid = NO_NUMBER, .name_polled_ns = start_ns};
    /* What a shared stream loses is put down to the main thread. */
    stream->state.track =
        slot->kind == WIRE_SLOT_SHARED
            ? sampled_inner_track(drain->roster.sampled,
                                  (struct inner_thread){process->pid_namespace, process->pid}, alive_ns)
            : 0;
    stream->is_shared = stream->state.track;
    if (slot->kind == WIRE_SLOT_FIBER) {
        stream->state.track = roster_keyed_track(&drain->roster, process, TRACK_FIBER, slot->tid, start_ns);
    } else if (!stream->is_shared) {
        stream->tid = (int32_t)slot->tid;
        uint32_t track =
            sampled_claim_track(drain->roster.sampled,
                                (struct inner_thread){process->pid_namespace, (pid_t)stream->tid}, alive_ns);
        stream->state.track =
            track ? track : roster_add_track(&drain->roster, process, TRACK_THREAD, stream->tid, 0, start_ns);
    }
    stream->state.traced =
        (struct traced_stream){process, .track = slot->kind == WIRE_SLOT_SHARED ? 0 : stream->state.track};
    array_push(&drain->streams, stream);
    drain->followed_slots[index / 64] |= UINT64_C(1) << index % 64;
}

/* Notices are collected first and applied last: all streams of the image that one replaces were published
 * before it, so the scan in between finds them. */
static void scan_slots(struct drain *drain, u32_array *notices)
{
    for (uint32_t word = 0; word < WIRE_SLOTS / 64; word++) {
        uint64_t fresh = ~(atomic_load_explicit(&drain->arena->free_slots[word], memory_order_relaxed) |
                           drain->followed_slots[word]);
        for (; fresh; fresh &= fresh - 1) {
            uint32_t index = word * 64 + (uint32_t)__builtin_ctzll(fresh);
            struct wire_slot *slot = &drain->arena->slots[index];
            /* Pairs with the release in the probe's take_slot(). */
            if (atomic_load_explicit(&slot->state, memory_order_acquire) == WIRE_SLOT_EMPTY)
                continue;
            if (notices && slot->kind == WIRE_SLOT_IMAGE)
                array_push(notices, index);
            else if (!notices && slot->kind != WIRE_SLOT_IMAGE)
                follow_stream(drain, index);
        }
    }
}

static void report_garbage(struct drain *drain, struct stream_reader *stream)
{
    int64_t since_ns =
        MIN(MAX(stream->state.zones_ns, drain->previous_round_ns), timebase_limit_ns(drain->timebase));
    writer_cut_zones(drain->writer, stream->state.track, 0, since_ns);
    writer_event(drain->writer, &(struct event){.kind = EVENT_GARBLED,
                                                .track = stream->state.track,
                                                .time_ns = since_ns,
                                                .duration_ns = timebase_limit_ns(drain->timebase) - since_ns,
                                                .value = 1});
}

static bool enter_chunk(struct drain *drain, struct stream_reader *stream, uint32_t number)
{
    if (number > WIRE_CHUNKS || drain->is_chunk_followed[number]) {
        report_garbage(drain, stream);
        stream->is_broken = true;
        return false;
    }
    give_back_chunk(drain, stream->chunk);
    drain->is_chunk_followed[number] = true;
    stream->chunk = number;
    stream->at = 0;
    stream->skips_chunk = false;
    return true;
}

static uint64_t follow_chain(struct drain *drain, struct stream_reader *stream)
{
    uint64_t words = 0;
    /* These acquires pair with the releases in the probe's take_chunk() and append(). */
    uint32_t next = stream->chunk ? 0
                                  : atomic_load_explicit(&drain->arena->slots[stream->slot].first_chunk,
                                                         memory_order_acquire);
    stream->is_caught_up = true;
    for (int links = 0; !stream->is_broken && (next || stream->chunk) && links <= WIRE_CHUNKS; links++) {
        if (next && !enter_chunk(drain, stream, next))
            break;
        struct wire_chunk *chunk = wire_chunk(drain->arena, stream->chunk);
        next = atomic_load_explicit(&chunk->next, memory_order_acquire);
        uint32_t used = atomic_load_explicit(&chunk->used, memory_order_acquire);
        uint32_t started_at = stream->at;
        enum decoded outcome = DECODED_ALL;
        if (!stream->skips_chunk)
            outcome =
                used < stream->at || used > wire_chunk_words(stream->chunk)
                    ? DECODED_GARBAGE
                    : decoder_take_words(&drain->decoder, &stream->state, chunk->words, &stream->at, used);
        words += stream->at - started_at;
        if (outcome == DECODED_GARBAGE) {
            report_garbage(drain, stream);
            stream->skips_chunk = true;
        }
        stream->is_caught_up = outcome != DECODED_UP_TO_LIMIT;
        if (!stream->is_caught_up || !next)
            break;
    }
    return words;
}

static void update_name(struct drain *drain, struct stream_reader *stream)
{
    struct wire_slot *slot = &drain->arena->slots[stream->slot];
    uint32_t given = atomic_load_explicit(&slot->given_name, memory_order_acquire);
    uint64_t system[2] = {slot->system_name[0], slot->system_name[1]};
    if (given != stream->given_name)
        writer_rename_track(drain->writer, stream->state.track,
                            arena_names_string(&drain->decoder.names, given));
    else if (!given && memcmp(system, stream->system_name, sizeof system) != 0)
        writer_rename_track(
            drain->writer, stream->state.track,
            writer_string(drain->writer, system, strnlen((const char *)system, sizeof system)));
    stream->given_name = given;
    memcpy(stream->system_name, system, sizeof system);
}

static uint64_t drain_stream(struct drain *drain, struct stream_reader *stream)
{
    struct wire_slot *slot = &drain->arena->slots[stream->slot];
    /* Pairs with the release in the probe's judder_stream_close(): all its events are visible now. */
    stream->has_ended = atomic_load_explicit(&slot->state, memory_order_acquire) == WIRE_SLOT_ENDED;
    struct wire_losses losses = {slot->dropping_since_ticks, slot->dropped_events, slot->dropped_marks};
    uint64_t words = follow_chain(drain, stream);
    /* A thread that has gone quiet while dropping never writes its gap. */
    if (stream->is_caught_up &&
        !decoder_report_losses(&drain->decoder, &stream->state, losses, timebase_limit_ns(drain->timebase))) {
        report_garbage(drain, stream);
        slot->dropped_events = stream->state.reported.events;
        slot->dropped_marks = stream->state.reported.marks;
    }
    if (!stream->is_shared)
        update_name(drain, stream);
    return words;
}

static void poll_names(struct drain *drain)
{
    int64_t now_ns = timebase_limit_ns(drain->timebase);
    for (size_t looks = 0; looks < NAME_POLLS_PER_ROUND && looks < drain->streams.count; looks++) {
        struct stream_reader *stream = drain->streams.items[drain->next_name_poll++ % drain->streams.count];
        if (stream->given_name || stream->tid == NO_NUMBER ||
            now_ns - stream->name_polled_ns < NAME_POLL_INTERVAL_NS ||
            !roster_can_see(&drain->roster, stream->state.process))
            continue;
        stream->name_polled_ns = now_ns;
        char path[64], name[32];
        snprintf(path, sizeof path, "/proc/%d/task/%d/comm", stream->state.process->pid, (int)stream->tid);
        int fd = open(path, O_RDONLY | O_CLOEXEC);
        if (fd < 0)
            continue;
        ssize_t length = read(fd, name, sizeof name);
        close(fd);
        if (length > 1)
            writer_rename_track(drain->writer, stream->state.track,
                                writer_string(drain->writer, name, (size_t)length - 1));
    }
}

/* A stream that has written since the pause has reported its own cut. The quiet ones are cut here. */
static void pause_process(struct drain *drain, struct process *process, int64_t time_ns)
{
    process->has_paused = true;
    async_spans_cut(&drain->async, process, time_ns);
    array_each (stream, &drain->streams)
        if ((*stream)->state.process == process && (*stream)->state.zones_ns < time_ns)
            writer_cut_zones(drain->writer, (*stream)->state.track, 0, time_ns);
}

static void apply_process_event(struct drain *drain, const struct process_event *event)
{
    struct process *process = event->stream->process;
    struct async_key key = {event->id, process->serial,
                            arena_names_string(&drain->decoder.names, event->name)};
    if (event->operation == WIRE_ASYNC_BEGIN) {
        async_spans_begin(&drain->async, process, key, arena_names_site(&drain->decoder.names, event->name),
                          event->time_ns);
    } else if (event->operation == WIRE_ASYNC_END) {
        if (!async_spans_end(&drain->async, key, event->time_ns) && !process->has_paused)
            decoder_count_stray_end(event->stream, event->time_ns);
    } else {
        if (event->operation == WIRE_PAUSE)
            pause_process(drain, process, event->time_ns);
        sampled_set_paused(drain->roster.sampled, process->serial, event->operation == WIRE_PAUSE,
                           event->time_ns);
        writer_event(drain->writer,
                     &(struct event){.kind = event->operation == WIRE_PAUSE ? EVENT_PAUSE : EVENT_RESUME,
                                     .track = event->stream->track,
                                     .time_ns = event->time_ns});
    }
}

static int by_time_then_arrival(const void *a, const void *b)
{
    const struct process_event *first = a, *second = b;
    return first->time_ns != second->time_ns ? COMPARE(first->time_ns, second->time_ns)
                                             : COMPARE(first->arrival, second->arrival);
}

static void close_stream(struct drain *drain, struct stream_reader *stream, bool is_abandoned)
{
    struct wire_slot *slot = &drain->arena->slots[stream->slot];
    int64_t end_ns =
        stream->has_ended ? timebase_ns(drain->timebase, slot->end_ticks) : stream->state.process->end_ns;
    if (!stream->is_shared && sampled_release_track(drain->roster.sampled, stream->state.track))
        writer_cut_zones(drain->writer, stream->state.track, 0, end_ns);
    else if (!stream->is_shared)
        writer_end_track(drain->writer, stream->state.track, end_ns);
    if (!is_abandoned) {
        give_back_chunk(drain, stream->chunk);
        give_back_slot(drain, stream->slot);
    }
    free(stream->state.traced.stacks);
    free(stream);
}

/* When the recording stops first, the program still writes to what it holds, which must not be handed on. */
static void close_ended(struct drain *drain, bool is_last_round)
{
    size_t kept = 0;
    array_each (stream, &drain->streams) {
        decoder_report_stray_ends(&drain->decoder, &(*stream)->state);
        bool has_closed =
            (*stream)->has_ended && (*stream)->is_caught_up &&
            drain->arena->slots[(*stream)->slot].end_ticks <= timebase_limit_ticks(drain->timebase);
        if (has_closed || (*stream)->state.process->has_ended)
            close_stream(drain, *stream, is_last_round);
        else
            drain->streams.items[kept++] = *stream;
    }
    drain->streams.count = kept;
    array_each (process, &drain->roster.processes) {
        if (!(*process)->has_ended)
            continue;
        async_spans_cut(&drain->async, *process, (*process)->end_ns);
        tracing_end_process(drain->decoder.tracing, *process);
    }
    roster_forget_ended(&drain->roster);
}

static void report_streams_without_slot(struct drain *drain)
{
    uint64_t dropped = atomic_load_explicit(&drain->arena->header.dropped_without_slot, memory_order_relaxed);
    if (dropped == drain->reported_without_slot)
        return;
    uint64_t more = dropped - drain->reported_without_slot;
    bool is_possible = decoder_is_possible_count(&drain->decoder, more);
    writer_event(drain->writer,
                 &(struct event){.kind = is_possible ? EVENT_DROPPED : EVENT_GARBLED,
                                 .time_ns = drain->previous_round_ns,
                                 .duration_ns = timebase_limit_ns(drain->timebase) - drain->previous_round_ns,
                                 .value = is_possible ? more : 1});
    drain->reported_without_slot = dropped;
}

static uint32_t sizes_without_free_chunk(const struct wire_arena *arena)
{
    uint32_t sizes = WIRE_SMALL | WIRE_LARGE;
    for (uint32_t word = 0; word < WIRE_CHUNKS / 64; word++)
        if (atomic_load_explicit(&arena->free_chunks[word], memory_order_relaxed))
            sizes &= ~(word < WIRE_SMALL_CHUNKS / 64 ? WIRE_SMALL : WIRE_LARGE);
    return sizes;
}

static uint64_t drain_until(struct drain *drain, uint64_t ticks)
{
    drain->decoder.until_ticks = ticks;
    uint64_t words = 0;
    array_each (stream, &drain->streams)
        words += drain_stream(drain, *stream);
    array_sort(&drain->decoder.process_events, by_time_then_arrival);
    array_each (event, &drain->decoder.process_events)
        apply_process_event(drain, event);
    drain->decoder.process_events.count = 0;
    tracing_apply(drain->decoder.tracing);
    return words;
}

static uint64_t run_round(struct drain *drain, bool is_last)
{
    drain->exhausted = sizes_without_free_chunk(drain->arena);
    /* Ends are looked for before the clock is read, so all events of an ended process fall in this round. */
    u32_array notices = {0};
    roster_notice_exits(&drain->roster, monotonic_ns() - drain->timebase->origin_ns);
    scan_slots(drain, &notices);
    uint64_t start_ticks = timebase_limit_ticks(drain->timebase);
    timebase_advance(drain->timebase);
    scan_slots(drain, NULL);

    /* Allocations wait in memory until all streams have been read, so a backlog is taken in slices of time.
     */
    int64_t elapsed_ns = timebase_limit_ns(drain->timebase) - drain->previous_round_ns;
    uint64_t slices = drain->decoder.tracing ? 1 + (uint64_t)MIN(elapsed_ns / SLICE_NS, MOST_SLICES) : 1,
             words = 0;
    uint64_t limit_ticks = timebase_limit_ticks(drain->timebase),
             slice_ticks = (limit_ticks - MIN(start_ticks, limit_ticks)) / slices;
    while (slices--)
        words += drain_until(drain, limit_ticks - slices * slice_ticks);
    tracing_end_round(drain->decoder.tracing);

    array_each (index, &notices) {
        const struct wire_slot *slot = &drain->arena->slots[*index];
        roster_replace_images(
            &drain->roster,
            (struct process){.image = slot->image, .pid = slot->pid, .pid_namespace = slot->pid_namespace},
            timebase_ns(drain->timebase, slot->start_ticks));
        give_back_slot(drain, *index);
    }
    array_free(&notices);
    if (is_last)
        roster_end_all(&drain->roster, timebase_limit_ns(drain->timebase));
    close_ended(drain, is_last);
    /* Each stream keeps its last chunk. When those are all there are, a lossless wait would never end. */
    atomic_store_explicit(&drain->arena->header.exhausted, drain->exhausted, memory_order_relaxed);
    poll_names(drain);
    report_streams_without_slot(drain);
    drain->previous_round_ns = timebase_limit_ns(drain->timebase);
    return words;
}

uint64_t drain_round(struct drain *drain)
{
    return run_round(drain, false);
}

void drain_announce(struct drain *drain)
{
    async_spans_announce(&drain->async);
}

void drain_close(struct drain *drain)
{
    run_round(drain, true);
    tracing_close(drain->decoder.tracing);
    roster_free(&drain->roster);
    arena_names_free(&drain->decoder.names);
    array_free(&drain->decoder.process_events);
    array_free(&drain->streams);
    free(drain);
}
