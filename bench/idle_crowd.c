/* `idle-crowd THREADS` starts that many threads that never move. Another works, and sleeps for 15 ms in
 * `stall` ten times. */
#include <pthread.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static volatile unsigned sink;

static void *rest(void *unused)
{
    pause();
    return unused;
}

__attribute__((noinline)) static void stall(void)
{
    usleep(15000);
    sink++;
}

static void *work(void *unused)
{
    for (int turn = 0; turn < 10; turn++) {
        for (clock_t end = clock() + CLOCKS_PER_SEC / 20; clock() < end;)
            for (int i = 0; i < 100000; i++)
                sink++;
        stall();
    }
    return unused;
}

int main(int argc, char **argv)
{
    pthread_t thread;
    for (long count = argc > 1 ? strtol(argv[1], NULL, 10) : 0; count > 0; count--)
        if (pthread_create(&thread, NULL, rest, NULL))
            return 1;
    usleep(300000);
    return pthread_create(&thread, NULL, work, NULL) || pthread_join(thread, NULL);
}
