/* A loop of 80 turns without marks. Only think() and rest() run once in each. */
#include <time.h>

static volatile unsigned sink;

__attribute__((noinline)) static void compute(void)
{
    for (int i = 0; i < 1000000; i++)
        sink = sink * 3 + 1;
}

__attribute__((noinline)) static void think(void)
{
    compute();
    sink++;
}

__attribute__((noinline)) static void rest(void)
{
    nanosleep(&(struct timespec){.tv_nsec = 3000000}, NULL);
    sink++;
}

int main(void)
{
    for (int turn = 0; turn < 80; turn++) {
        compute();
        think();
        rest();
    }
    return 0;
}
