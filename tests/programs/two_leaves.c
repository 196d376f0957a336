/* Spends three quarters of its processor time in one function and the rest in another, for other profilers.
 */
#include <time.h>

static volatile long sink;

static inline __attribute__((always_inline)) void spin(clock_t ticks)
{
    for (clock_t end = clock() + ticks; clock() < end;)
        for (long i = 0; i < 200000; i++)
            sink += i;
}

static __attribute__((noinline)) void heavy(void)
{
    spin(CLOCKS_PER_SEC * 12 / 100);
}

static __attribute__((noinline)) void light(void)
{
    spin(CLOCKS_PER_SEC * 4 / 100);
}

int main(void)
{
    heavy();
    light();
    return 0;
}
