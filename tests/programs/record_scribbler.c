/* A program with a wild pointer: it overwrites one part of its shared memory with seeded garbage as it runs.
 */
#include "scenarios.h"
#include "wire/arena.h"
#include "wire/control.h"
#include "wire/timer_ring.h"

#include <fcntl.h>
#include <judder.h>

static struct wire_arena *arena;
static uint64_t seed;

static uint32_t random_word(void)
{
    seed = seed * 6364136223846793005u + 1442695040888963407u;
    return (uint32_t)(seed >> 32);
}

/* Small numbers and near misses get past the first checks, which plain noise does not. */
static uint32_t garbage(uint32_t old)
{
    uint32_t word = random_word();
    const uint32_t kinds[] = {word, 0, UINT32_MAX, word % 64, old + 1, (4 + word % 9) << 16 | word % 19};
    return kinds[random_word() % 6];
}

static void scribble(void *start, size_t bytes, size_t times)
{
    while (times--) {
        volatile uint32_t *word = (uint32_t *)start + random_word() % (bytes / 4);
        *word = garbage(*word);
    }
}

/* Samples of this very thread, which are sound but for a few words, and then all that stands before them. */
static void scribble_on_timers(void)
{
    static struct timer_ring *ring;
    char *locator = getenv(TIMER_RING_VARIABLE), path[64];
    REQUIRE(locator);
    long fd = strtol(locator + strlen("fd:"), &locator, 10);
    snprintf(path, sizeof path, "/proc/%ld/fd/%ld", strtol(locator + 1, NULL, 10), fd);
    ring = ring ? ring : mmap(NULL, sizeof *ring, PROT_READ | PROT_WRITE, MAP_SHARED, open(path, O_RDWR), 0);
    REQUIRE(ring != MAP_FAILED);
    for (unsigned run = 0; run < 4 * TIMER_SHELVES; run++) {
        unsigned shelf = run / 4, block = random_word() % TIMER_SHELF_BLOCKS;
        struct timer_sample *sample = (void *)ring->shelves[shelf].blocks[block];
        *sample =
            (struct timer_sample){getpid(), gettid(), (int64_t)judder_now_ns(), .cpu_ns = random_word()};
        scribble(sample, sizeof *sample, 8);
        ring->header.shelves[shelf].full |= timer_block_bits(block, 1);
    }
    scribble(ring, offsetof(struct timer_header, shelves[2]), 2);
}

static void scribble_on(const char *part)
{
    if (!strcmp(part, "timers"))
        scribble_on_timers();
    bool is_all = !strcmp(part, "all");
    if (is_all || !strcmp(part, "chunks")) {
        scribble(arena->small_chunks, 2 * sizeof *arena->small_chunks, 20);
        for (int i = 0; i < 4; i++)
            scribble(arena->large_chunks[i], sizeof *arena->large_chunks, 200);
    }
    for (uint32_t i = 1; i <= 4 && (is_all || !strcmp(part, "links")); i++)
        scribble(wire_chunk(arena, i + WIRE_SMALL_CHUNKS * (random_word() % 2)), sizeof(struct wire_chunk),
                 1);
    if (is_all || !strcmp(part, "slots"))
        scribble(arena->slots, 4 * sizeof *arena->slots, 8);
    if (is_all || !strcmp(part, "bits"))
        scribble(arena->free_slots, sizeof arena->free_slots + sizeof arena->free_chunks, 200);
    if (is_all || !strcmp(part, "names")) {
        scribble(arena->names, 100 * sizeof *arena->names, 50);
        scribble(arena->name_buckets, sizeof arena->name_buckets, 10000);
        scribble(&arena->header.name_count, 8, random_word() % 8 == 0);
    }
    if (!strcmp(part, "header"))
        scribble(&arena->header, sizeof arena->header, 4);
    if (!strcmp(part, "control"))
        scribble((char *)judder_gate - offsetof(struct wire_control, gate), sizeof(struct wire_control), 4);
    if (!strcmp(part, "counts"))
        arena->header.dropped_without_slot = arena->slots[0].dropped_events = arena->slots[1].dropped_events =
            UINT64_MAX - 5;
}

static void work(void)
{
    JUDDER_FRAME();
    for (int i = 0; i < 100; i++) {
        char name[16];
        snprintf(name, sizeof name, "name %u", random_word() % 60);
        JUDDER_ZONE("outer");
        JUDDER_ZONE_DYNAMIC(name);
        JUDDER_VALUE(name, i);
        JUDDER_ZONE_TEXT(name);
        JUDDER_ASYNC_BEGIN(name, i);
        JUDDER_SPAN("gpu", name, judder_now_ns() - 100, judder_now_ns() + 100);
        JUDDER_ASYNC_END(name, i);
    }
}

int main(int argc, char **argv)
{
    const char *locator = getenv(WIRE_ARENA_VARIABLE);
    REQUIRE(argc == 3 && locator);
    int fd = (int)strtol(locator + strlen("fd:"), NULL, 10);
    arena = mmap(NULL, sizeof *arena, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    REQUIRE(arena != MAP_FAILED);
    REQUIRE(ftruncate(fd, 0) != 0);
    seed = strtoull(argv[2], NULL, 10);
    JUDDER_MESSAGE(JUDDER_INFO, "still sane");
    reach("ready");
    for (int turn = 0; turn < 40; turn++) {
        work();
        scribble_on(argv[1]);
        usleep(1000);
    }
}
