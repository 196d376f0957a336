/* Calls a one-line function in bursts, and prints the nanoseconds of CPU time that a call takes. */
#include <stdio.h>
#include <time.h>
#include <unistd.h>

enum {
    BURSTS = 50,
    CALLS = 1000,
    REST_US = 5000, /* so that every call is recorded, which costs more than dropping it */
};

static volatile int ticks;

__attribute__((noinline)) static void tick(void)
{
    ticks++;
}

static double cpu_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return 1e9 * (double)now.tv_sec + (double)now.tv_nsec;
}

int main(void)
{
    double total_ns = 0;
    for (int burst = 0; burst < BURSTS; burst++) {
        double start_ns = cpu_ns();
        for (int call = 0; call < CALLS; call++)
            tick();
        total_ns += cpu_ns() - start_ns;
        usleep(REST_US);
    }
    printf("%.1f\n", total_ns / (BURSTS * CALLS));
    return 0;
}
