#include "target/probe/stream.h"

#include "target/probe/names.h"
#include "target/probe/process.h"
#include "wire/clock.h"

#include <errno.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A stream that fills a chunk within about 10 ms (30 ms without the counter) gets a large one next. */
enum {
    BUSY_TICKS = 30000000,
    NAPS_WITHOUT_MEMORY = 5000, /* about a second */
};

static void add_to(_Atomic uint64_t *own_counter, uint64_t amount)
{
    atomic_store_explicit(own_counter, atomic_load_explicit(own_counter, memory_order_relaxed) + amount,
                          memory_order_relaxed);
}

static void leave_fast_path(struct stream *stream)
{
    stream->generation = stream->plain_generation = 0;
}

static void store_names(struct stream *stream)
{
    if (*stream->given_name)
        atomic_store_explicit(&stream->slot->given_name,
                              judder_name_of_text(stream->session, stream->given_name), memory_order_release);
    uint64_t name[2] = {0};
    if (!stream->fiber_serial && !prctl(PR_GET_NAME, name)) {
        atomic_store_explicit(&stream->slot->system_name[0], name[0], memory_order_relaxed);
        atomic_store_explicit(&stream->slot->system_name[1], name[1], memory_order_relaxed);
    }
}

static bool take_slot(struct stream *stream)
{
    stream->slot = judder_session_take_slot(stream->session, stream->is_shared      ? WIRE_SLOT_SHARED
                                                             : stream->fiber_serial ? WIRE_SLOT_FIBER
                                                                                    : WIRE_SLOT_THREAD);
    if (!stream->slot)
        return false;
    stream->slot->tid = stream->fiber_serial ? stream->fiber_serial : (uint64_t)syscall(SYS_gettid);
    store_names(stream);
    /* Pairs with the acquire in the recorder's look at the slots. */
    atomic_store_explicit(&stream->slot->state, WIRE_SLOT_LIVE, memory_order_release);
    return true;
}

static void change_chunk(struct stream *stream, struct held_chunk next)
{
    uint32_t old_number = stream->chunk_number;
    stream->chunk = next.chunk;
    stream->chunk_number = next.number;
    stream->used = 0;
    stream->capacity = next.chunk ? wire_chunk_words(next.number) : 0;
    if (old_number)
        judder_view_let_go_chunk(stream->session->view, old_number);
}

static bool take_chunk(struct stream *stream, uint32_t words)
{
    if (!stream->slot && !take_slot(stream))
        return false;
    uint64_t now = wire_ticks(stream->use_counter);
    bool needs_large = words > wire_chunk_words(1);
    bool wants_large = needs_large || (stream->chunk && now - stream->chunk_taken_ticks < BUSY_TICKS);
    stream->lacks_memory = false;
    struct held_chunk taken = judder_session_take_chunk(stream->session, wants_large, &stream->lacks_memory);
    if (!taken.chunk && !needs_large)
        taken = judder_session_take_chunk(stream->session, !wants_large, &stream->lacks_memory);
    if (!taken.chunk)
        return false;
    /* Pairs with the acquire in the recorder's walk along the chain, which then frees the old chunk. */
    atomic_store_explicit(stream->chunk ? &stream->chunk->next : &stream->slot->first_chunk, taken.number,
                          memory_order_release);
    change_chunk(stream, taken);
    stream->chunk_taken_ticks = now;
    return true;
}

static uint32_t record_words(size_t payload_bytes)
{
    return (uint32_t)((sizeof(struct wire_record) + payload_bytes + 3) / 4);
}

/* The chunk has room. */
static void append(struct stream *stream, struct wire_record record, const void *body, size_t body_bytes,
                   const char *text, size_t text_bytes)
{
    uint32_t words = record_words(body_bytes + text_bytes);
    char *at = (char *)&stream->chunk->words[stream->used];
    record.head |= words << 16;
    /* NOLINTNEXTLINE(clang-analyzer-core.NonNullParamChecker): a stream without a chunk has no room */
    memcpy(at, &record, sizeof record);
    if (body_bytes)
        memcpy(at + sizeof record, body, body_bytes);
    if (text_bytes)
        memcpy(at + sizeof record + body_bytes, text, text_bytes);
    stream->last_ticks = record.ticks;
    stream->used += words;
    /* Pairs with the acquire in the recorder's walk along the chain. */
    atomic_store_explicit(&stream->chunk->used, stream->used, memory_order_release);
}

static bool is_worth_waiting(struct wire_arena *arena, uint32_t words)
{
    uint32_t sizes_that_fit = words > wire_chunk_words(1) ? WIRE_LARGE : WIRE_SMALL | WIRE_LARGE;
    return wire_is_recording(arena) &&
           (sizes_that_fit & ~atomic_load_explicit(&arena->header.exhausted, memory_order_relaxed));
}

static bool wait_for_chunk(struct stream *stream, uint32_t words)
{
    uint64_t start_ticks = wire_ticks(stream->use_counter);
    words += record_words(sizeof(uint64_t));
    for (unsigned naps = 0; is_worth_waiting(stream->session->arena, words); naps++) {
        /* The recorder cannot tell whether one of the chunks that are mapped here will ever come back. */
        if (stream->lacks_memory && (stream->has_failed || naps >= NAPS_WITHOUT_MEMORY))
            return false;
        /* Not nanosleep(), in which the thread could be cancelled. */
        syscall(SYS_clock_nanosleep, CLOCK_MONOTONIC, 0, &(struct timespec){.tv_nsec = 200000}, NULL);
        if (take_chunk(stream, words)) {
            uint64_t end_ticks = wire_ticks(stream->use_counter);
            append(stream, (struct wire_record){WIRE_STALL, 0, start_ticks}, &end_ticks, sizeof end_ticks,
                   NULL, 0);
            return true;
        }
    }
    return false;
}

static bool make_room(struct stream *stream, uint32_t words)
{
    if (stream->capacity - stream->used >= words)
        return true;
    /* Pairs with the release in the recorder's give_back(): the search below sees all that is counted. */
    uint32_t returns = atomic_load_explicit(&stream->session->arena->header.returns, memory_order_acquire);
    if (stream->is_dropping && stream->has_failed && returns == stream->returns_seen)
        return false;
    int callers_errno = errno;
    /* Slots stay taken while their threads live, so waiting for one could last for ever. */
    bool has_room = take_chunk(stream, words) ||
                    (stream->session->lossless && stream->slot && wait_for_chunk(stream, words));
    errno = callers_errno;
    stream->returns_seen = returns;
    stream->has_failed = !has_room;
    return has_room;
}

static bool try_write(struct stream *stream, struct wire_record record, const void *body, size_t body_bytes)
{
    if (!make_room(stream, record_words(body_bytes)))
        return false;
    append(stream, record, body, body_bytes, NULL, 0);
    return true;
}

static void start_gap(struct stream *stream, uint64_t ticks)
{
    if (stream->is_dropping)
        return;
    leave_fast_path(stream);
    stream->zones_kept = stream->depth < WIRE_MAX_DEPTH ? stream->depth : WIRE_MAX_DEPTH;
    if (stream->slot)
        atomic_store_explicit(&stream->slot->dropping_since_ticks, ticks, memory_order_relaxed);
    stream->is_dropping = true;
}

static void count_drop(struct stream *stream, enum wire_operation operation, uint64_t ticks)
{
    start_gap(stream, ticks);
    if (operation == WIRE_RESUME) {
        stream->lost_resume_ticks = ticks;
        stream->lost_resume_generation = judder_control->generation;
    }
    if (!stream->slot) {
        atomic_fetch_add_explicit(&stream->session->arena->header.dropped_without_slot, 1,
                                  memory_order_relaxed);
        return;
    }
    add_to(&stream->slot->dropped_events, 1);
    add_to(&stream->slot->dropped_marks, operation == WIRE_MARK || operation == WIRE_PAUSE);
}

/* Tells the recorder what it missed, and which zones are open now. */
static bool end_gap(struct stream *stream, uint64_t ticks)
{
    if (stream->zones_kept < stream->floor)
        stream->zones_kept = stream->floor;
    struct wire_gap gap = {.zones_kept = stream->zones_kept - stream->floor};
    if (!make_room(stream, record_words(sizeof gap)))
        return false;
    gap.losses = (struct wire_losses){stream->slot->dropping_since_ticks, stream->slot->dropped_events,
                                      stream->slot->dropped_marks};
    append(stream, (struct wire_record){WIRE_GAP, 0, ticks}, &gap, sizeof gap, NULL, 0);
    for (; stream->zones_kept < stream->depth && stream->zones_kept < WIRE_MAX_DEPTH; stream->zones_kept++)
        if (!try_write(stream,
                       (struct wire_record){WIRE_BEGIN, stream->open_zones[stream->zones_kept], ticks}, NULL,
                       0))
            return false;
    stream->is_dropping = false;
    return true;
}

/* Without it, the rest of the recording would pass for a pause and have no frames. */
static bool repeat_lost_resume(struct stream *stream)
{
    if (stream->lost_resume_ticks && stream->lost_resume_generation == judder_control->generation &&
        !try_write(stream, (struct wire_record){WIRE_RESUME, 0, stream->lost_resume_ticks}, NULL, 0))
        return false;
    stream->lost_resume_ticks = 0;
    return true;
}

/* Writes what has to stand before any new event. */
static bool catch_up(struct stream *stream, uint64_t ticks)
{
    uint64_t pause_ticks = stream->pause_ticks;
    if (pause_ticks) {
        stream->floor = stream->depth;
        if (stream->chunk && !try_write(stream, (struct wire_record){WIRE_CUT, 0, pause_ticks}, NULL, 0))
            return false;
        stream->pause_ticks = 0;
    }
    return (!stream->is_dropping || end_gap(stream, ticks)) && repeat_lost_resume(stream);
}

bool judder_stream_write(struct stream *stream, enum wire_operation operation, uint32_t name, uint64_t ticks,
                         const void *body, size_t body_bytes, const char *text, size_t text_bytes)
{
    HOLD_STREAM(stream);
    if (!catch_up(stream, ticks) || !make_room(stream, record_words(body_bytes + text_bytes))) {
        count_drop(stream, operation, ticks);
        return false;
    }
    append(stream, (struct wire_record){operation, name, ticks}, body, body_bytes, text, text_bytes);
    return true;
}

void judder_stream_begin_zone(struct stream *stream, uint32_t name, uint64_t ticks)
{
    if (stream->depth >= WIRE_MAX_DEPTH) {
        count_drop(stream, WIRE_BEGIN, wire_ticks(stream->use_counter));
    } else {
        /* Room first, so that the time spent finding it falls outside the zone. */
        if (!stream->is_dropping)
            make_room(stream, record_words(0));
        judder_stream_write(stream, WIRE_BEGIN, name, ticks ? ticks : wire_ticks(stream->use_counter), NULL,
                            0, NULL, 0);
        stream->open_zones[stream->depth] = name;
    }
    stream->depth++;
}

void judder_stream_end_zone(struct stream *stream, enum wire_operation operation, uint64_t ticks)
{
    if (!stream->depth) {
        if (!stream->session->joined_late)
            judder_stream_write(stream, WIRE_STRAY_END, 0, ticks, NULL, 0, NULL, 0);
        return;
    }
    if (stream->depth > WIRE_MAX_DEPTH)
        count_drop(stream, WIRE_END, ticks);
    else if (stream->depth > stream->floor)
        judder_stream_write(stream, operation, 0, ticks, NULL, 0, NULL, 0);
    stream->depth--;
    if (stream->floor > stream->depth)
        stream->floor = stream->depth;
    if (stream->zones_kept > stream->depth)
        stream->zones_kept = stream->depth;
}

void judder_stream_recover(struct stream *stream, uint64_t ticks)
{
    if (stream->chunk)
        stream->used = atomic_load_explicit(&stream->chunk->used, memory_order_relaxed);
    start_gap(stream, ticks);
    stream->has_failed = false;
    stream->held_at = 0;
}

static void change_session(struct stream *stream, struct session *session)
{
    /* Only a fork keeps the arena. Otherwise the program has run on unwatched, and the depth means nothing.
     */
    if (!session || session->epoch != stream->epoch)
        stream->waiting_count = stream->depth = stream->call_count = 0;
    stream->floor = stream->depth;
    change_chunk(stream, (struct held_chunk){0});
    stream->session = session;
    stream->epoch = session ? session->epoch : 0;
    stream->use_counter = session && session->use_counter;
    stream->slot = NULL;
    stream->is_dropping = stream->has_failed = false;
    stream->pause_ticks = 0;
    stream->lost_resume_ticks = 0;
    stream->last_ticks = 0;
    stream->newest_block = NULL;
    stream->stack_serial++;
}

bool judder_stream_sync(struct stream *stream)
{
    HOLD_STREAM(stream);
    int callers_errno = errno;
    /* Read first: a change after this leaves the stream behind again, and it comes back here. */
    uint32_t generation = judder_control->generation;
    struct session *session = judder_process_session();
    errno = callers_errno;
    if (session != stream->session)
        change_session(stream, session);
    bool is_live = session && !judder_control->paused;
    bool has_cut = stream->pause_ticks;
    if (!is_live || has_cut)
        stream->floor = stream->depth;
    bool is_ordinary = is_live && !has_cut && !stream->is_dropping && stream->depth <= WIRE_MAX_DEPTH;
    leave_fast_path(stream);
    if (is_ordinary)
        stream->generation = generation;
    if (is_ordinary && stream->use_counter && !session->record_flags.call_depth)
        stream->plain_generation = generation;
    return is_live;
}

void judder_stream_publish_names(struct stream *stream)
{
    int callers_errno = errno;
    if (stream->slot)
        store_names(stream);
    else
        take_slot(stream);
    errno = callers_errno;
}

void judder_stream_close(struct stream *stream)
{
    HOLD_STREAM(stream);
    judder_stream_sync(stream);
    if (stream->slot) {
        judder_stream_publish_names(stream);
        stream->slot->end_ticks = wire_ticks(stream->use_counter);
        /* Pairs with the acquire in the recorder's look at the slots, which then frees this one. */
        atomic_store_explicit(&stream->slot->state, WIRE_SLOT_ENDED, memory_order_release);
    }
    change_session(stream, NULL);
    leave_fast_path(stream);
}
