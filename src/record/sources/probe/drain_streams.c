#include "record/sources/probe/drain_streams.h"

#include "base/units.h"
#include "os/procfs.h"
#include "record/sources/probe/stream_words.h"

enum {
    BACKLOG_LINKS = 256 /* even of small chunks, these are work for a shard */
};

/* A thread can be renamed and then killed with no further event, so the system is asked now and then: the
 * longer it has been quiet, the more rarely. */
enum {
    NAME_POLLS_PER_ROUND = 4
};
#define SHORTEST_NAME_POLL_NS (30 * MILLISECOND_NS)
#define QUIET_NAME_POLL_NS (200 * MILLISECOND_NS) /* between two polls, once all threads are long quiet */

static void give_back(struct drain *drain, _Atomic uint64_t *free_bits, uint32_t index)
{
    /* Pairs with the acquire in the probe's take_bit(). */
    atomic_fetch_or_explicit(&free_bits[index / 64], UINT64_C(1) << index % 64, memory_order_release);
    /* Pairs with the acquire in the probe's make_room(). */
    atomic_fetch_add_explicit(&drain->arena->header.returns, 1, memory_order_release);
}

void streams_give_back_slot(struct drain *drain, uint32_t index)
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
    if (drain->exhausted & size) {
        atomic_fetch_and_explicit(&drain->arena->header.exhausted, ~size, memory_order_relaxed);
        drain->exhausted &= ~size;
    }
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
    struct process *process = process_tracks_process(&drain->processes, identity_of(drain, slot), start_ns);
    struct stream_reader *stream = memory_zeroed(1, sizeof *stream);
    *stream = (struct stream_reader){.state.process = process,
                                     .slot = index,
                                     .tid = NO_NUMBER,
                                     .name_polled_ns = start_ns,
                                     .active_ns = start_ns};
    /* What a shared stream loses is put down to the main thread. */
    stream->state.track =
        slot->kind == WIRE_SLOT_SHARED
            ? sampled_inner_track(drain->processes.sampled,
                                  (struct inner_thread){process->pid_namespace, process->pid}, start_ns)
            : 0;
    stream->is_shared = stream->state.track;
    if (slot->kind == WIRE_SLOT_FIBER) {
        stream->state.track =
            process_tracks_keyed_track(&drain->processes, process, TRACK_FIBER, slot->tid, start_ns);
    } else if (!stream->is_shared) {
        stream->tid = (int32_t)slot->tid;
        uint32_t track =
            sampled_claim_track(drain->processes.sampled,
                                (struct inner_thread){process->pid_namespace, (pid_t)stream->tid}, start_ns);
        stream->state.track = track ? track
                                    : process_tracks_add_track(&drain->processes, process, TRACK_THREAD,
                                                               stream->tid, 0, start_ns);
    }
    stream->state.traced =
        (struct traced_stream){process, .track = slot->kind == WIRE_SLOT_SHARED ? 0 : stream->state.track};
    array_push(&drain->streams, stream);
    drain->followed_slots[index / 64] |= UINT64_C(1) << index % 64;
}

void streams_scan_slots(struct drain *drain, u32_array *notices)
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
            else if (!notices && slot->kind != WIRE_SLOT_IMAGE &&
                     decoder_judge_time(&drain->decoder, slot->start_ticks) != DECODED_UP_TO_LIMIT)
                follow_stream(drain, index);
        }
    }
}

static void report_garbage_since(struct drain *drain, struct stream_reader *stream, int64_t since_ns)
{
    since_ns = MIN(MAX(since_ns, drain->previous_round_ns), timebase_limit_ns(drain->timebase));
    writer_cut_zones(drain->writer, stream->state.track, 0, since_ns);
    writer_event(drain->writer, &(struct event){.kind = EVENT_GARBLED,
                                                .track = stream->state.track,
                                                .time_ns = since_ns,
                                                .duration_ns = timebase_limit_ns(drain->timebase) - since_ns,
                                                .value = 1});
}

static void report_garbage(struct drain *drain, struct stream_reader *stream)
{
    report_garbage_since(drain, stream, stream->state.zones_ns);
}

void streams_catch_up(struct drain *drain, struct stream_reader *stream)
{
    int64_t garbage_ns = stream_words_catch_up(&drain->decoder, &stream->state);
    if (garbage_ns >= 0)
        report_garbage_since(drain, stream, garbage_ns);
}

static bool enter_chunk(struct drain *drain, struct stream_reader *stream, uint32_t number)
{
    if (number > WIRE_CHUNKS || atomic_exchange(&drain->is_chunk_followed[number], true))
        return false;
    give_back_chunk(drain, stream->chunk);
    stream->chunk = number;
    stream->at = 0;
    stream->skips_chunk = false;
    return true;
}

static enum decoded read_chunk(struct drain *drain, struct stream_reader *stream, uint32_t used,
                               uint64_t most_words)
{
    if (stream->skips_chunk || used == stream->at)
        return DECODED_ALL;
    enum decoded outcome =
        used < stream->at || used > wire_chunk_words(stream->chunk)
            ? DECODED_GARBAGE
            : stream_words_take(&drain->decoder, &stream->state,
                                wire_chunk(drain->arena, stream->chunk)->words, &stream->at,
                                stream->at + (uint32_t)MIN(used - stream->at, most_words), used);
    if (outcome != DECODED_GARBAGE)
        return outcome;
    if (stream->state.shard)
        return DECODED_PART;
    report_garbage(drain, stream);
    stream->skips_chunk = true;
    return DECODED_ALL;
}

void streams_read(struct drain *drain, struct stream_reader *stream, uint64_t most_words)
{
    uint64_t words = 0;
    /* These acquires pair with the releases in the probe's take_chunk() and append(). */
    uint32_t next = stream->chunk ? 0
                                  : atomic_load_explicit(&drain->arena->slots[stream->slot].first_chunk,
                                                         memory_order_acquire);
    stream->progress = DECODED_ALL;
    for (int links = 0; !stream->is_broken && (next || stream->chunk) && links <= WIRE_CHUNKS; links++) {
        if (next && !enter_chunk(drain, stream, next)) {
            stream->is_broken = !stream->state.shard;
            if (stream->is_broken)
                report_garbage(drain, stream);
            else
                stream->progress = DECODED_PART;
            break;
        }
        struct wire_chunk *chunk = wire_chunk(drain->arena, stream->chunk);
        next = atomic_load_explicit(&chunk->next, memory_order_acquire);
        uint32_t used = atomic_load_explicit(&chunk->used, memory_order_acquire), started_at = stream->at;
        stream->progress = read_chunk(drain, stream, used, most_words - MIN(words, most_words));
        words += stream->at - started_at;
        if (stream->progress != DECODED_ALL || !next)
            break;
    }
    if (!words)
        return;
    atomic_fetch_add_explicit(&drain->words, words, memory_order_relaxed);
    stream->active_ns = timebase_limit_ns(drain->timebase);
}

uint64_t streams_backlog(struct drain *drain, const struct stream_reader *stream)
{
    uint64_t words = 0;
    uint32_t number = stream->chunk;
    for (int links = 0; number && number <= WIRE_CHUNKS && links < BACKLOG_LINKS; links++) {
        struct wire_chunk *chunk = wire_chunk(drain->arena, number);
        words += MIN(atomic_load_explicit(&chunk->used, memory_order_relaxed), wire_chunk_words(number));
        number = atomic_load_explicit(&chunk->next, memory_order_relaxed);
    }
    return words - MIN(words, stream->at);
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

void streams_begin_reading(struct drain *drain, struct stream_reader *stream)
{
    struct wire_slot *slot = &drain->arena->slots[stream->slot];
    /* Pairs with the release in the probe's judder_stream_close(): all its events are visible now. */
    stream->has_ended = atomic_load_explicit(&slot->state, memory_order_acquire) == WIRE_SLOT_ENDED;
    stream->losses =
        (struct wire_losses){slot->dropping_since_ticks, slot->dropped_events, slot->dropped_marks};
    stream->progress = DECODED_PART;
}

void streams_end_reading(struct drain *drain, struct stream_reader *stream)
{
    struct wire_slot *slot = &drain->arena->slots[stream->slot];
    /* A thread that has gone quiet while dropping never writes its gap. */
    if (stream->progress == DECODED_ALL &&
        !decoder_report_losses(&drain->decoder, &stream->state, stream->losses,
                               timebase_limit_ns(drain->timebase))) {
        report_garbage(drain, stream);
        slot->dropped_events = stream->state.reported.events;
        slot->dropped_marks = stream->state.reported.marks;
    }
    if (!stream->is_shared)
        update_name(drain, stream);
}

void streams_poll_names(struct drain *drain)
{
    int64_t now_ns = timebase_limit_ns(drain->timebase);
    for (size_t looks = 0; looks < NAME_POLLS_PER_ROUND && looks < drain->streams.count; looks++) {
        struct stream_reader *stream = drain->streams.items[drain->next_name_poll++ % drain->streams.count];
        int64_t quiet_ns = MIN(stream->name_polled_ns - stream->active_ns,
                               (int64_t)drain->streams.count * QUIET_NAME_POLL_NS);
        if (stream->given_name || stream->tid == NO_NUMBER ||
            now_ns - stream->name_polled_ns < MAX(quiet_ns, SHORTEST_NAME_POLL_NS) ||
            !process_tracks_can_see(&drain->processes, stream->state.process))
            continue;
        stream->name_polled_ns = now_ns;
        struct task_name name = procfs_name(stream->state.process->pid, (pid_t)stream->tid);
        if (name.text[0])
            writer_rename_track(drain->writer, stream->state.track,
                                writer_string(drain->writer, name.text, strlen(name.text)));
    }
}

void streams_close(struct drain *drain, struct stream_reader *stream, bool is_abandoned)
{
    struct wire_slot *slot = &drain->arena->slots[stream->slot];
    int64_t end_ns =
        stream->has_ended ? timebase_ns(drain->timebase, slot->end_ticks) : stream->state.process->end_ns;
    if (!stream->is_shared && sampled_release_track(drain->processes.sampled, stream->state.track))
        writer_cut_zones(drain->writer, stream->state.track, 0, end_ns);
    else if (!stream->is_shared)
        writer_end_track(drain->writer, stream->state.track, end_ns);
    if (!is_abandoned) {
        give_back_chunk(drain, stream->chunk);
        streams_give_back_slot(drain, stream->slot);
    }
    free(stream->state.traced.stacks);
    free(stream);
}
