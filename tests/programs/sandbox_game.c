/* Computes through 20 frames, says so, and stays until its input ends. */
#include "scenarios.h"

#include <judder.h>
#include <time.h>

static double cpu_ms(void)
{
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return (double)used.tv_sec * 1e3 + (double)used.tv_nsec / 1e6;
}

__attribute__((noinline)) void tick(void)
{
    JUDDER_ZONE("update");
    for (double end_ms = cpu_ms() + 4; cpu_ms() < end_ms;)
        for (volatile int i = 0; i < 100000; i++)
            continue;
}

int main(void)
{
    for (int frame = 0; frame < 20; frame++) {
        JUDDER_FRAME();
        tick();
    }
    reach("played");
}
