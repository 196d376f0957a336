/* Forty frames, in which `load` allocates 3 × 100 bytes, or 9 × 100 in frame 7, and `mix` nothing. With a
 * number as its argument its frames have no zones, and `simulate` works that many times as long as `animate`
 * and `draw`. */
#include <judder.h>
#include <stdlib.h>

#if __has_attribute(noipa)
#define KEPT __attribute__((noipa)) static void
#else
#define KEPT __attribute__((noinline)) static void
#endif

static void *volatile block;
static volatile uint64_t sink;

KEPT read_tiles(int count)
{
    for (int i = 0; i < count; i++) {
        block = malloc(100);
        free(block);
    }
}

KEPT compute(long rounds)
{
    uint64_t value = sink;
    for (long i = 0; i < rounds * 300000; i++)
        value = (value ^ value >> 29) * 0x9e3779b97f4a7c15u + 1;
    sink = value;
}

#define PART(name)         \
    KEPT name(long rounds) \
    {                      \
        compute(rounds);   \
        sink++;            \
    }

PART(simulate)
PART(animate)
PART(draw)

int main(int argc, char **argv)
{
    for (int frame = 0; frame < 40; frame++) {
        JUDDER_FRAME();
        if (argc > 1) {
            simulate(strtol(argv[1], NULL, 10));
            animate(1);
            draw(1);
            continue;
        }
        JUDDER_BEGIN("update");
        JUDDER_BEGIN("load");
        read_tiles(frame == 7 ? 9 : 3);
        JUDDER_END();
        JUDDER_END();
        JUDDER_ZONE("mix");
    }
    JUDDER_FRAME();
    JUDDER_ZONE("shutdown");
    read_tiles(1);
    return 0;
}
