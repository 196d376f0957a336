/* Scripted streams, busy enough for the drain to share them out, with a clock that the test moves. */
#include "capture/read/event_order.h"
#include "record/sources/probe/drain.h"
#include "support/unit.h"

#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <time.h>
#include <unistd.h>

enum {
    STREAMS = 16,
    ROUNDS = 3,
    BUSY_EVENTS = 45000, /* in each stream and round, so that blocks fill up inside shards */
    QUIET_EVENTS = 2000,
    NAMES = 200,
    MAX_DEPTH = 12,
    ORIGIN_NS = 1000,
};

struct planted_stream {
    uint32_t chunk;
    uint64_t ticks, random;
    uint32_t name_count; /* it meets new names all along */
    u32_array open;
    zone_event_array zones; /* with the arena's names for operations */
    zone_event_array notes; /* likewise, for the zone around each */
    size_t notes_seen;
};

static struct wire_arena *arena;
static struct planted_stream streams[STREAMS];
static struct timebase timebase;
static struct writer *writer;
static struct sampler *sampler;
static struct sampled *sampled;
static struct drain *drain;
static struct capture *capture;
static int fd;
static _Thread_local int64_t now_ns; /* 0: the real time */
static unsigned started_threads, allowed_threads;

int __real_clock_gettime(clockid_t clock, struct timespec *time);
int __wrap_clock_gettime(clockid_t clock, struct timespec *time)
{
    *time = (struct timespec){now_ns / 1000000000, now_ns % 1000000000};
    return now_ns ? 0 : __real_clock_gettime(clock, time);
}

int __real_pthread_create(pthread_t *, const pthread_attr_t *, void *(*)(void *), void *);
int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
                          void *argument)
{
    if (started_threads == allowed_threads)
        return EAGAIN;
    started_threads++;
    return __real_pthread_create(thread, attributes, run, argument);
}

static uint32_t take_large_chunk(void)
{
    uint32_t word = WIRE_SMALL_CHUNKS / 64;
    while (!arena->free_chunks[word])
        assert_true(++word < WIRE_CHUNKS / 64);
    uint32_t bit = (uint32_t)__builtin_ctzll(arena->free_chunks[word]);
    arena->free_chunks[word] &= ~(UINT64_C(1) << bit);
    return word * 64 + bit + 1;
}

static void put_words(struct planted_stream *stream, const void *words, uint32_t count)
{
    struct wire_chunk *chunk = wire_chunk(arena, stream->chunk);
    if (chunk->used + count > wire_chunk_words(stream->chunk)) {
        chunk->next = stream->chunk = take_large_chunk();
        chunk = wire_chunk(arena, stream->chunk);
    }
    uint32_t used = atomic_load_explicit(&chunk->used, memory_order_relaxed);
    memcpy(chunk->words + used, words, count * sizeof(uint32_t));
    atomic_store_explicit(&chunk->used, used + count, memory_order_relaxed);
}

static void put_record(struct planted_stream *stream, uint32_t operation, uint32_t name, uint64_t number)
{
    struct {
        struct wire_record record;
        uint64_t number;
    } words = {{sizeof words / 4 << 16 | operation, name, stream->ticks}, number};
    put_words(stream, &words, sizeof words / 4);
}

/* A name of 0 ends a zone. */
static void put_zone(struct planted_stream *stream, uint32_t name, bool is_record)
{
    uint32_t elapsed = 20 + (uint32_t)random_magnitude(&stream->random, stream->random % 512 ? 6 : 15);
    stream->ticks += elapsed;
    if (is_record)
        put_record(stream, name ? WIRE_BEGIN : WIRE_END, name, 0);
    else
        put_words(stream, &(uint32_t){elapsed << 16 | name}, 1);
    array_push(&stream->zones, (struct zone_event){name, (int64_t)stream->ticks - ORIGIN_NS});
    if (name)
        array_push(&stream->open, name);
    else
        stream->open.count--;
}

static void put_events(struct planted_stream *stream, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        uint64_t chance = random_below(&stream->random, 4000);
        stream->name_count += !chance && stream->name_count < NAMES;
        if (chance < 10 && stream->open.count) {
            stream->ticks += 30;
            put_record(stream, WIRE_INTEGER, 0, stream->notes.count);
            array_push(&stream->notes, (struct zone_event){*array_last(&stream->open), 0});
        }
        bool begins = !stream->open.count || (chance % 2 && stream->open.count < MAX_DEPTH);
        uint32_t name = WIRE_FIRST_NAME + 1 + (uint32_t)random_below(&stream->random, stream->name_count);
        put_zone(stream, begins ? name : 0, !i);
    }
}

static void run_round(void)
{
    for (struct planted_stream *stream = streams; stream < streams + STREAMS; stream++)
        now_ns = MAX(now_ns, (int64_t)(stream->ticks / STEP_NS + 1) * STEP_NS);
    drain_round(drain);
    drain_announce(drain);
    assert_int_equal(writer_flush(writer, timebase_limit_ns(&timebase)), 0);
    for (struct planted_stream *stream = streams; stream < streams + STREAMS; stream++)
        stream->ticks = (uint64_t)now_ns;
}

static void play_rounds(size_t rounds, size_t events)
{
    while (rounds--) {
        for (size_t i = 0; i < STREAMS; i++)
            put_events(&streams[i], events);
        run_round();
    }
}

static int start_recording(void **state)
{
    (void)state;
    now_ns = ORIGIN_NS;
    allowed_threads = UINT_MAX;
    arena =
        mmap(NULL, sizeof *arena, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    memset(arena->free_slots, 0xff, sizeof arena->free_slots);
    memset(arena->free_chunks, 0xff, sizeof arena->free_chunks);
    arena->free_slots[0] <<= STREAMS;
    arena->header.name_count = NAMES;
    for (uint32_t id = WIRE_FIRST_NAME + 1; id <= WIRE_FIRST_NAME + NAMES; id++)
        arena->names[id] =
            (struct wire_name){.text_offset = 8 * id,
                               .length = (uint32_t)snprintf(arena->name_text + 8 * (size_t)id, 8, "%u", id)};
    for (uint32_t i = 0; i < STREAMS; i++) {
        streams[i] = (struct planted_stream){take_large_chunk(), ORIGIN_NS, i, .name_count = 3};
        arena->slots[i] =
            (struct wire_slot){WIRE_SLOT_LIVE, .image = 1, .tid = 1 + i, .first_chunk = streams[i].chunk};
    }
    writer = writer_open(fd = memory_file(), "test", STEP_NS);
    timebase_start(&timebase, false);
    sampler = sampler_new_passive();
    sampled = sampled_open(sampler, &(struct sampler_reach){0}, writer, ORIGIN_NS);
    drain = drain_open(arena, &timebase, writer, sampled);
    started_threads = 0;
    return 0;
}

static void finish_recording(void)
{
    for (struct planted_stream *stream = streams; stream < streams + STREAMS; stream++)
        for (bool is_first = true; stream->open.count; is_first = false)
            put_zone(stream, 0, is_first);
    run_round();
    drain_close(drain);
    sampler_finish_names(sampler);
    sampled_finish(sampled, timebase_limit_ns(&timebase));
    assert_int_equal(writer_finish(writer, timebase_limit_ns(&timebase)), 0);
    sampled_free(sampled);
    writer_free(writer);
    sampler_free(sampler);
    capture = open_capture(fd);
    assert_int_equal(capture->tracks.count, STREAMS + 1);
}

static int clean_up(void **state)
{
    (void)state;
    for (struct planted_stream *stream = streams; stream < streams + STREAMS; stream++) {
        array_free(&stream->open);
        array_free(&stream->zones);
        array_free(&stream->notes);
    }
    capture_close(capture);
    close(fd);
    return munmap(arena, sizeof *arena);
}

static uint32_t name_of(uint32_t site)
{
    return site == ZONE_END
               ? 0
               : (uint32_t)strtoul(capture_text(capture, capture_site(capture, site).name), NULL, 10);
}

static void check_note(void *first_stream, const struct event *note)
{
    struct planted_stream *stream = &streams[note->track - 1];
    if (stream < (struct planted_stream *)first_stream)
        return;
    assert_int_equal(note->value, stream->notes_seen);
    assert_int_equal(name_of(note->subject), stream->notes.items[stream->notes_seen++].operation);
}

static void assert_whole_from(size_t first_stream)
{
    capture_visit_notes(capture, 0, TIME_LIMIT_NS, check_note, &streams[first_stream]);
    for (size_t i = first_stream; i < STREAMS; i++) {
        const struct planted_stream *stream = &streams[i];
        zone_event_array events = {0};
        open_zone_array open = {0};
        array_each (block, &capture->tracks.items[i + 1].zone_blocks)
            read_zone_block(capture, block, &open, &events);
        assert_int_equal(stream->notes_seen, stream->notes.count);
        assert_int_equal(events.count, stream->zones.count);
        for (size_t at = 0; at < events.count; at++) {
            assert_int_equal(name_of(events.items[at].operation), stream->zones.items[at].operation);
            assert_in_range(stream->zones.items[at].time_ns - events.items[at].time_ns, 0, STEP_NS + 1);
        }
        array_free(&events);
        array_free(&open);
    }
}

static void assert_nothing_lost(void)
{
    finish_recording();
    assert_int_equal(capture->gaps.count, 0);
    assert_whole_from(0);
    size_t free_chunks = 0;
    for (size_t word = 0; word < WIRE_CHUNKS / 64; word++)
        free_chunks += (size_t)__builtin_popcountll(arena->free_chunks[word]);
    assert_int_equal(free_chunks, WIRE_CHUNKS - STREAMS);
}

static void shards_keep_every_event_with_its_time_and_zone(void **state)
{
    (void)state;
    play_rounds(ROUNDS, BUSY_EVENTS);
    assert_true(started_threads > 1);
    assert_nothing_lost();
}

static void so_they_do_once_zones_are_sifted(void **state)
{
    (void)state;
    play_rounds(1, BUSY_EVENTS);
    writer_start_sifting(writer);
    play_rounds(1, BUSY_EVENTS);
    assert_nothing_lost();
}

static void quiet_streams_start_no_thread(void **state)
{
    (void)state;
    play_rounds(ROUNDS, QUIET_EVENTS);
    assert_int_equal(started_threads, 0);
    assert_nothing_lost();
}

static void the_drain_does_without_threads_that_it_cannot_start(void **state)
{
    (void)state;
    allowed_threads = 0;
    play_rounds(2, BUSY_EVENTS);
    assert_nothing_lost();
}

static void garbage_in_a_shard_is_reported_and_spoils_no_other_stream(void **state)
{
    (void)state;
    enum {
        SPOILED = 4
    };
    for (size_t i = 0; i < STREAMS; i++) {
        streams[i].name_count = NAMES; /* no new name brings a stream back from its shard */
        put_events(&streams[i], BUSY_EVENTS);
    }
    put_words(&streams[0], &(uint32_t){WIRE_MARK}, 1); /* a record of no length */
    put_zone(&streams[1], WIRE_FIRST_NAME + NAMES + 1, false);
    put_record(&streams[2], WIRE_SPAN, 0, 0); /* only the writer's thread finds fault with it */
    wire_chunk(arena, streams[3].chunk)->next = WIRE_CHUNKS + 1;
    finish_recording();
    unsigned garbled = 0;
    array_each (gap, &capture->gaps) {
        assert_int_equal(gap->kind, EVENT_GARBLED);
        garbled |= 1u << (gap->track - 1);
    }
    assert_true(started_threads > 1);
    assert_int_equal(garbled, (1u << SPOILED) - 1);
    assert_whole_from(SPOILED);
}

/* Each stream frees the block of the next, whose records reach the decoder after its own. */
static void allocations_from_shards_are_put_in_order(void **state)
{
    (void)state;
    drain_apply_record_flags(drain, (struct wire_wishes){.blocks = true});
    uint64_t latest_ticks = 0;
    for (size_t i = 0; i < STREAMS; i++) {
        streams[i].name_count = NAMES;
        put_events(&streams[i], BUSY_EVENTS);
        struct {
            struct wire_record record;
            struct wire_block block;
        } words = {{sizeof words / 4 << 16 | WIRE_ALLOCATE, 0, streams[i].ticks}, {1 + i, .bytes = 100}};
        put_words(&streams[i], &words, sizeof words / 4);
        latest_ticks = MAX(latest_ticks, streams[i].ticks);
    }
    for (size_t i = 0; i < STREAMS; i++) {
        streams[i].ticks = latest_ticks + 100;
        put_record(&streams[i], WIRE_FREE, 0, 1 + (i + 1) % STREAMS);
    }
    assert_nothing_lost();
    assert_true(started_threads > 1);
    assert_int_equal(array_last(&capture->series)->total, STREAMS * 100);
}

#define RECORDED(test) cmocka_unit_test_setup_teardown(test, start_recording, clean_up)

int main(void)
{
    const struct CMUnitTest tests[] = {
        RECORDED(shards_keep_every_event_with_its_time_and_zone),
        RECORDED(so_they_do_once_zones_are_sifted),
        RECORDED(allocations_from_shards_are_put_in_order),
        RECORDED(quiet_streams_start_no_thread),
        RECORDED(the_drain_does_without_threads_that_it_cannot_start),
        RECORDED(garbage_in_a_shard_is_reported_and_spoils_no_other_stream),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
