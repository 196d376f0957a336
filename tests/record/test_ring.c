/* The probe's threads and the drain in one process, where ThreadSanitizer sees both ends of the arena. */
#include "capture/read/event_order.h"
#include "record/sources/probe/arena_host.h"
#include "record/sources/probe/drain.h"
#include "support/unit.h"
#include "target/probe/table.h"

#include <errno.h>
#include <pthread.h>
#include <unistd.h>

enum {
    THREADS_AT_ONCE = 4,
    THREADS = 24,
    TURNS = 1500,
    LONG_TEXT_BYTES = 3000, /* needs a large chunk */
};

static struct arena_host host;
static const struct probe_table *probe;
static _Atomic unsigned finished_threads;

/* The sanitizer tells memory apart by address, so the probe must get the recorder's own mapping. */
void *__real_mmap(void *address, size_t bytes, int protection, int flags, int fd, off_t offset);
void *__wrap_mmap(void *address, size_t bytes, int protection, int flags, int fd, off_t offset)
{
    return host.arena && bytes == sizeof *host.arena
               ? host.arena
               : __real_mmap(address, bytes, protection, flags, fd, offset);
}

/* The probe then maps the arena whole. */
void *__wrap_mremap(void *address, size_t old_bytes, size_t bytes, int flags)
{
    (void)address, (void)old_bytes, (void)bytes, (void)flags;
    errno = EINVAL;
    return MAP_FAILED;
}

static void *produce(void *unused)
{
    static struct judder_site outer = JUDDER_SITE_INIT("ring", "outer"), inner = JUDDER_SITE_INIT(NULL, NULL);
    char text[LONG_TEXT_BYTES + 1] = {0};
    memset(text, 'x', LONG_TEXT_BYTES);
    probe->thread_name("producer");
    for (unsigned turn = 0; turn < TURNS; turn++) {
        char name[16];
        snprintf(name, sizeof name, "inner %u", turn);
        probe->zone_begin(&outer);
        probe->zone_begin_named(&inner, name);
        probe->number(WIRE_INTEGER, "turn", turn);
        probe->zone_end();
        probe->zone_end();
        if (turn % 50 == 0)
            probe->text(WIRE_MESSAGE, 0, text);
    }
    atomic_fetch_add_explicit(&finished_threads, 1, memory_order_relaxed);
    return unused;
}

/* Joins come late, because they would order what the arena has to order by itself. */
static void run_threads(struct drain *drain)
{
    pthread_t threads[THREADS];
    for (unsigned started = 0, finished; (finished = finished_threads) < THREADS; usleep(100)) {
        for (; started < MIN(finished + THREADS_AT_ONCE, THREADS); started++)
            assert_int_equal(pthread_create(&threads[started], NULL, produce, NULL), 0);
        drain_round(drain);
    }
    for (unsigned i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

static void assert_zones_in_order(struct capture *capture, const struct capture_track *track)
{
    zone_event_array events = {0};
    open_zone_array open = {0};
    array_each (block, &track->zone_blocks)
        read_zone_block(capture, block, &open, &events);
    assert_int_equal(events.count, 4 * TURNS);
    for (size_t i = 0; i < events.count; i++) {
        char inner[32];
        snprintf(inner, sizeof inner, "inner %zu", i / 4);
        uint32_t operation = events.items[i].operation;
        if (i % 4 < 2)
            assert_string_equal(capture_text(capture, capture_site(capture, operation).name),
                                i % 4 ? inner : "outer");
        else
            assert_int_equal(operation, ZONE_END);
    }
    array_free(&events);
    array_free(&open);
}

static void count_turn(void *context, const struct event *note)
{
    uint64_t *turns = context;
    if (note->kind == EVENT_INTEGER)
        assert_int_equal(note->value, turns[note->track]++);
    else
        assert_int_equal(strspn(note->text, "x"), LONG_TEXT_BYTES);
}

static void every_event_passes_through_few_chunks_in_order(void **state)
{
    (void)state;
    static struct timebase timebase;
    bool use_counter = time_stamp_counter_is_trusted();
    assert_int_equal(arena_host_open(&host, (struct arena_settings){use_counter, .lossless = true}), 0);
    /* So few that chunks change hands all the time, and threads have to wait for them. */
    const uint64_t few_chunks = (UINT64_C(1) << 3 * THREADS_AT_ONCE) - 1;
    for (size_t word = 0; word < WIRE_CHUNKS / 64; word++)
        host.arena->free_chunks[word] = !word || word == WIRE_SMALL_CHUNKS / 64 ? few_chunks : 0;
    int fd = memory_file();
    struct writer *writer = writer_open(fd, "test", STEP_NS);
    timebase_start(&timebase, use_counter);
    struct drain *drain = drain_open(host.arena, &timebase, writer, NULL);
    setenv(WIRE_ARENA_VARIABLE, host.locator, 1);
    probe = judder_serving_table();

    run_threads(drain);
    drain_round(drain);
    assert_int_equal(host.arena->free_chunks[0], few_chunks);
    assert_int_equal(host.arena->free_chunks[WIRE_SMALL_CHUNKS / 64], few_chunks);
    assert_int_equal(host.arena->free_slots[0], UINT64_MAX);
    drain_close(drain);
    assert_int_equal(writer_close(writer, timebase_limit_ns(&timebase)), 0);

    struct capture *capture = open_capture(fd);
    array_each (gap, &capture->gaps)
        assert_int_equal(gap->kind, EVENT_STALL);
    assert_int_equal(capture->tracks.count, THREADS + 1);
    uint64_t turns[THREADS + 1] = {0};
    capture_visit_notes(capture, 0, TIME_LIMIT_NS, count_turn, turns);
    for (size_t track = 1; track <= THREADS; track++) {
        assert_int_equal(turns[track], TURNS);
        assert_string_equal(capture_text(capture, capture->tracks.items[track].is.name), "producer");
        assert_zones_in_order(capture, &capture->tracks.items[track]);
    }
    capture_close(capture);
    close(fd);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_event_passes_through_few_chunks_in_order)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
