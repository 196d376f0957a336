/* One function computes in different zones, frames and fibers, and during a pause. With an argument it goes
 * on until its input ends, for recorders that attach. */
#include <judder.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

static volatile unsigned long sink;

__attribute__((noinline)) static void spin(long ms)
{
    struct timespec start, now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
    do {
        for (int i = 0; i < 100000; i++)
            sink = sink * 3 + 1;
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    } while ((now.tv_sec - start.tv_sec) * 1000 + (now.tv_nsec - start.tv_nsec) / 1000000 < ms);
}

#define STEP(name)                                                       \
    __attribute__((noinline)) static void name(long ms)                  \
    {                                                                    \
        spin(ms);                                                        \
        sink += __LINE__; /* or the compiler would fold them into one */ \
    }

STEP(first_step)
STEP(second_step)
STEP(paused_step)
STEP(fiber_step)

static void *sleep_for_good(void *unused)
{
    pthread_setname_np(pthread_self(), "sleeper");
    pause();
    return unused;
}

static int serve(void)
{
    pthread_t sleeper;
    pthread_create(&sleeper, NULL, sleep_for_good, NULL);
    puts("ready");
    fflush(stdout);
    int ready;
    while (!(ready = poll(&(struct pollfd){.events = POLLIN}, 1, 5))) {
        JUDDER_FRAME();
        JUDDER_ZONE("serve");
        first_step(5);
    }
    return ready < 0;
}

int main(int argc, char **argv)
{
    (void)argv;
    judder_thread_name("main");
    if (argc > 1)
        return serve();
    JUDDER_FRAME();
    JUDDER_BEGIN("first");
    first_step(60);
    JUDDER_END();
    JUDDER_FRAME();
    JUDDER_BEGIN("second");
    second_step(60);
    JUDDER_END();
    JUDDER_FRAME();

    judder_fiber_switch(judder_fiber_create("fiber"));
    JUDDER_BEGIN("on a fiber");
    fiber_step(60);
    JUDDER_END();
    judder_fiber_switch(NULL);

    judder_pause();
    paused_step(60);
    usleep(50000);
    paused_step(60);
    judder_resume();
    return 0;
}
