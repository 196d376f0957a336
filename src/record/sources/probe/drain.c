#include "record/sources/probe/drain.h"

#include "base/units.h"
#include "record/sources/probe/drain_shards.h"

#define SLICE_NS (3 * MILLISECOND_NS)
#define MAX_SLICES 64

struct drain *drain_open(struct wire_arena *arena, struct timebase *timebase, struct writer *writer,
                         struct sampled *sampled)
{
    struct drain *drain = memory_zeroed(1, sizeof *drain);
    drain->arena = arena;
    drain->timebase = timebase;
    drain->writer = writer;
    drain->previous_round_ns = timebase_limit_ns(timebase);
    process_tracks_start(&drain->processes, writer);
    drain->processes.sampled = sampled;
    drain->async.processes = &drain->processes;
    drain->decoder = (struct decoder){.writer = writer, .timebase = timebase, .processes = &drain->processes};
    arena_names_start(&drain->decoder.names, arena, writer);
    return drain;
}

void drain_add_arena(struct drain *drain, struct wire_arena *arena)
{
    struct drain *added = drain_open(arena, drain->timebase, drain->writer, drain->processes.sampled);
    added->processes.serial_count = drain->processes.serial_count;
    added->next = drain->next;
    drain->next = added;
}

void drain_apply_record_flags(struct drain *drain, struct wire_wishes record_flags)
{
    if (record_flags.blocks || record_flags.locks)
        drain->decoder.tracing =
            tracing_open(record_flags, drain->processes.sampled, &drain->decoder.names, drain->timebase);
}

void drain_trace_calls(struct drain *drain, struct traced_calls *calls)
{
    drain->decoder.calls = calls;
}

void drain_take_graphics(struct drain *drain, struct graphics *graphics)
{
    drain->decoder.graphics = graphics;
}

void drain_follow_agent(struct drain *drain, struct agent_reader *agent)
{
    drain->decoder.agent = agent;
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
        sampled_set_paused(drain->processes.sampled, process->serial, event->operation == WIRE_PAUSE,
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

/* When the recording stops first, the program still writes to what it holds, which must not be handed on. */
static void close_ended(struct drain *drain, bool is_last_round)
{
    size_t kept = 0;
    array_each (stream, &drain->streams) {
        decoder_report_stray_ends(&drain->decoder, &(*stream)->state);
        bool has_closed =
            (*stream)->has_ended && (*stream)->progress == DECODED_ALL &&
            drain->arena->slots[(*stream)->slot].end_ticks <= timebase_limit_ticks(drain->timebase);
        if (has_closed || (*stream)->state.process->has_ended)
            streams_close(drain, *stream, is_last_round);
        else
            drain->streams.items[kept++] = *stream;
    }
    drain->streams.count = kept;
    array_each (process, &drain->processes.all) {
        if (!(*process)->has_ended)
            continue;
        async_spans_cut(&drain->async, *process, (*process)->end_ns);
        tracing_end_process(drain->decoder.tracing, *process);
        if (drain->decoder.agent)
            drain->decoder.agent->end_process(drain->decoder.agent, *process);
    }
    process_tracks_forget_ended(&drain->processes);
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
    array_each (process, &drain->processes.all) /* nothing tells whose they were */
        (*process)->dropped_until_ns = timebase_limit_ns(drain->timebase);
}

static uint32_t sizes_without_free_chunk(const struct wire_arena *arena)
{
    uint32_t sizes = WIRE_SMALL | WIRE_LARGE;
    for (uint32_t word = 0; word < WIRE_CHUNKS / 64; word++)
        if (atomic_load_explicit(&arena->free_chunks[word], memory_order_relaxed))
            sizes &= ~(word < WIRE_SMALL_CHUNKS / 64 ? WIRE_SMALL : WIRE_LARGE);
    return sizes;
}

static uint64_t drain_until(struct drain *drain, uint64_t ticks, uint64_t slices)
{
    drain->decoder.until_ticks = ticks;
    uint64_t words = shards_read_streams(drain, slices);
    array_sort(&drain->decoder.process_events, by_time_then_arrival);
    array_each (event, &drain->decoder.process_events)
        apply_process_event(drain, event);
    drain->decoder.process_events.count = 0;
    tracing_apply(drain->decoder.tracing);
    if (drain->decoder.agent)
        drain->decoder.agent->apply(drain->decoder.agent);
    return words;
}

/* Ends are looked for before the clock is read, so all events of an ended process fall in this round. */
static void look_for_ends(struct drain *drain)
{
    drain->exhausted = sizes_without_free_chunk(drain->arena);
    process_tracks_notice_exits(&drain->processes, monotonic_ns() - drain->timebase->origin_ns);
    streams_scan_slots(drain, &drain->notices);
}

static uint64_t take_events(struct drain *drain, uint64_t start_ticks, bool is_last)
{
    uint64_t limit_ticks = drain->decoder.until_ticks = timebase_limit_ticks(drain->timebase);
    streams_scan_slots(drain, NULL);

    /* Allocations wait in memory until all streams have been read, so a backlog is taken in slices of time.
     */
    int64_t elapsed_ns = timebase_limit_ns(drain->timebase) - drain->previous_round_ns;
    uint64_t slices = drain->decoder.tracing ? 1 + (uint64_t)MIN(elapsed_ns / SLICE_NS, MAX_SLICES) : 1,
             words = 0;
    uint64_t slice_ticks = (limit_ticks - MIN(start_ticks, limit_ticks)) / slices;
    while (slices--)
        words += drain_until(drain, limit_ticks - slices * slice_ticks, slices + 1);
    tracing_end_round(drain->decoder.tracing);

    array_each (index, &drain->notices) {
        const struct wire_slot *slot = &drain->arena->slots[*index];
        *(slot->is_hooked ? &drain->has_hooked_image : &drain->has_unhooked_image) = true;
        process_tracks_replace_images(
            &drain->processes,
            (struct process){.image = slot->image, .pid = slot->pid, .pid_namespace = slot->pid_namespace},
            timebase_ns(drain->timebase, slot->start_ticks));
        streams_give_back_slot(drain, *index);
    }
    drain->notices.count = 0;
    process_tracks_check_control_pages(&drain->processes, drain->previous_round_ns);
    if (is_last)
        process_tracks_end_all(&drain->processes, timebase_limit_ns(drain->timebase));
    close_ended(drain, is_last);
    /* Each stream keeps its last chunk. When those are all there are, a lossless wait would never end. */
    atomic_store_explicit(&drain->arena->header.exhausted, drain->exhausted, memory_order_relaxed);
    streams_poll_names(drain);
    report_streams_without_slot(drain);
    drain->previous_round_ns = timebase_limit_ns(drain->timebase);
    return words;
}

static uint64_t run_round(struct drain *first, bool is_last)
{
    struct timebase *timebase = first->timebase;
    for (struct drain *drain = first; drain; drain = drain->next)
        look_for_ends(drain);
    uint64_t start_ticks = timebase_limit_ticks(timebase), words = 0;
    timebase_advance(timebase);
    for (struct drain *drain = first; drain; drain = drain->next)
        words += take_events(drain, start_ticks, is_last);
    return words;
}

uint64_t drain_round(struct drain *drain)
{
    return run_round(drain, false);
}

bool drain_lacks_hooks(const struct drain *drain)
{
    return drain->has_unhooked_image || !drain->has_hooked_image;
}

void drain_announce(struct drain *drain)
{
    for (; drain; drain = drain->next) {
        async_spans_announce(&drain->async);
        shards_finish_blocks(drain);
    }
}

static void free_drain(struct drain *drain)
{
    tracing_close(drain->decoder.tracing);
    async_spans_free(&drain->async);
    process_tracks_free(&drain->processes);
    arena_names_free(&drain->decoder.names);
    array_free(&drain->decoder.process_events);
    shard_pool_free(drain->pool);
    array_free(&drain->streams);
    array_free(&drain->busy);
    array_free(&drain->notices);
    free(drain);
}

void drain_close(struct drain *drain)
{
    run_round(drain, true);
    for (struct drain *next; drain; drain = next) {
        next = drain->next;
        free_drain(drain);
    }
}
