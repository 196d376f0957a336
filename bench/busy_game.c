/* Writes frames of 10,000 zones, every 97th of them a spike: `busy-game FRAMES [HZ]`. At a set rate, it
 * prints when each one ended. */
#include <judder.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static long long now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static void work(unsigned steps)
{
    for (volatile unsigned step = 0; step < steps; step = step + 1)
        continue;
}

static void update_entity(unsigned *seed)
{
    JUDDER_ZONE("entity");
    for (int part = 0; part < 5; part++) {
        JUDDER_ZONE("part");
        JUDDER_BEGIN("collide");
        work((unsigned)rand_r(seed) % 64);
        JUDDER_END();
    }
}

static void play_frame(int frame, unsigned *seed)
{
    JUDDER_ZONE("frame");
    JUDDER_VALUE("number", frame);
    for (int entity = 0; entity < 909; entity++)
        update_entity(seed);
    if (frame % 97 == 96)
        for (long long end_ns = now_ns() + 5000000; now_ns() < end_ns;)
            continue;
}

int main(int argc, char **argv)
{
    long frames = argc > 1 ? strtol(argv[1], NULL, 10) : 0, hz = argc > 2 ? strtol(argv[2], NULL, 10) : 0;
    unsigned seed = 1;
    long long due_ns = now_ns();
    JUDDER_FRAME();
    for (int frame = 0; frame < frames; frame++) {
        play_frame(frame, &seed);
        if (hz) {
            due_ns += 1000000000 / hz;
            clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME,
                            &(struct timespec){due_ns / 1000000000, due_ns % 1000000000}, NULL);
            printf("%lld\n", now_ns());
        }
        JUDDER_FRAME();
    }
    return 0;
}
