/* The zone workload: frames of 1,000 zones that nest three deep under four names.
 *
 *     zones empty|irregular|paths COUNT
 *
 * prints the nanoseconds that the loop took and the process's peak memory in kB. It is built three ways: with
 * the probe, with the floor (two clock reads and two stores a zone), and bare for -finstrument-functions. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define UNTRACED __attribute__((no_instrument_function))

#if defined(WITH_PROBE)
#include <judder.h>
#define BEGIN(name) JUDDER_BEGIN(name)
#define END() JUDDER_END()
#define FRAME() JUDDER_FRAME()
#elif defined(WITH_FLOOR)
#include "wire/clock.h"
static volatile uint64_t ring[1 << 12];
static uint16_t ring_position;
#define END() (ring[ring_position++ % (1 << 12)] = wire_ticks(true))
#define BEGIN(name) END()
#define FRAME()
#else
#define BEGIN(name)
#define END()
#define FRAME()
#endif

enum {
    ZONES_PER_FRAME = 1000,
    PATH_FAN = 17, /* 17 + 17^2 + 17^3 = 5,219 paths */
};

static uint64_t random_state = 88172645463325252u;

UNTRACED static inline uint64_t next_random(void)
{
    random_state ^= random_state << 13;
    random_state ^= random_state >> 7;
    return random_state ^= random_state << 17;
}

UNTRACED static inline void work(int is_irregular)
{
    uint64_t product = 3;
    for (uint64_t left = is_irregular ? 1 + (next_random() >> 56) : 0; left; left--) {
        product *= product;
        __asm__ volatile("" : "+r"(product));
    }
    __asm__ volatile("" ::: "memory");
}

#define ZONE_FUNCTION(name, ...)                                             \
    __attribute__((always_inline)) static inline void name(int is_irregular) \
    {                                                                        \
        BEGIN(#name);                                                        \
        work(is_irregular);                                                  \
        __VA_ARGS__;                                                         \
        END();                                                               \
    }

ZONE_FUNCTION(move, )
ZONE_FUNCTION(draw, )
ZONE_FUNCTION(entity, move(is_irregular), draw(is_irregular))
ZONE_FUNCTION(region, entity(is_irregular), entity(is_irregular), entity(is_irregular))

UNTRACED static void empty_frame(void)
{
    for (int i = 0; i < ZONES_PER_FRAME / 10; i++)
        region(0);
}

UNTRACED static void irregular_frame(void)
{
    for (int i = 0; i < ZONES_PER_FRAME / 10; i++)
        region(1);
}

#define BEGIN_CASE(number)     \
    case number:               \
        BEGIN("name" #number); \
        break;

/* clang-format off */
UNTRACED static void begin_any(void)
{
    switch (next_random() % PATH_FAN) {
    /* NOLINTNEXTLINE(bugprone-branch-clone): equal only without the probe */
    BEGIN_CASE(0) BEGIN_CASE(1) BEGIN_CASE(2) BEGIN_CASE(3) BEGIN_CASE(4) BEGIN_CASE(5) BEGIN_CASE(6)
    BEGIN_CASE(7) BEGIN_CASE(8) BEGIN_CASE(9) BEGIN_CASE(10) BEGIN_CASE(11) BEGIN_CASE(12) BEGIN_CASE(13)
    BEGIN_CASE(14) BEGIN_CASE(15) BEGIN_CASE(16)
    }
}
/* clang-format on */

/* The same shape, with a random name for every zone. */
UNTRACED static void many_paths_frame(void)
{
    for (int i = 0; i < ZONES_PER_FRAME / 10; i++) {
        begin_any();
        for (int middle = 0; middle < 3; middle++) {
            begin_any();
            for (int leaf = 0; leaf < 2; leaf++) {
                begin_any();
                END();
            }
            END();
        }
        END();
    }
}

UNTRACED static int64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

/* getrusage() would also count what the process held before exec. */
UNTRACED static long peak_memory_kb(void)
{
    char line[256];
    long kb = -1;
    FILE *status = fopen("/proc/self/status", "re");
    while (status && fgets(line, sizeof line, status))
        if (!strncmp(line, "VmHWM:", 6))
            kb = strtol(line + 6, NULL, 10);
    if (status)
        fclose(status);
    return kb;
}

UNTRACED int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    void (*run_frame)(void) = !strcmp(argv[1], "irregular") ? irregular_frame
                              : !strcmp(argv[1], "paths")   ? many_paths_frame
                                                            : empty_frame;
    long frames = strtol(argv[2], NULL, 10) / ZONES_PER_FRAME;
    FRAME();
    int64_t start_ns = now_ns();
    while (frames--) {
        run_frame();
        FRAME();
    }
    int64_t loop_ns = now_ns() - start_ns;
    printf("%lld %ld\n", (long long)loop_ns, peak_memory_kb());
    return 0;
}
