/* Two threads on one processor wake each other through pipes. Prints the nanoseconds that a switch takes. */
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

enum {
    ROUND_TRIPS = 50000
};

static int there[2], back[2];

static void *echo(void *unused)
{
    for (char byte; read(there[0], &byte, 1) == 1 && write(back[1], &byte, 1) == 1;)
        continue;
    return unused;
}

int main(void)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    pthread_t thread;
    if (sched_setaffinity(0, sizeof one, &one) || pipe(there) || pipe(back) ||
        pthread_create(&thread, NULL, echo, NULL))
        return 1;
    struct timespec start, end;
    char byte = 0;
    clock_gettime(CLOCK_MONOTONIC, &start);
    for (int i = 0; i < ROUND_TRIPS; i++)
        if (write(there[1], &byte, 1) != 1 || read(back[0], &byte, 1) != 1)
            return 1;
    clock_gettime(CLOCK_MONOTONIC, &end);
    printf("%ld\n",
           ((end.tv_sec - start.tv_sec) * 1000000000 + end.tv_nsec - start.tv_nsec) / ROUND_TRIPS / 2);
    return 0;
}
