/* Sixteen threads, each of which writes jobs of zones, with a note, an allocation and a span in each.
 *
 *     many_threads STEPS JOBS
 *
 * They write that many jobs in each step, which is a frame of the main thread. */
#include "scenarios.h"

#include <judder.h>
#include <stdint.h>

enum {
    THREADS = 16,
    ITEMS = 1000,
    BLOCK_BYTES = 7001,
};

static pthread_barrier_t barrier;
static long steps, jobs;

static void *write_zones(void *argument)
{
    uintptr_t worker = (uintptr_t)argument;
    char name[32];
    snprintf(name, sizeof name, "worker %u", (unsigned)worker);
    judder_thread_name(name);
    for (long turn = 0; turn < steps * jobs; turn++) {
        if (turn % jobs == 0)
            pthread_barrier_wait(&barrier);
        JUDDER_BEGIN("job");
        JUDDER_ASYNC_BEGIN("request", worker);
        for (int item = 0; item < ITEMS; item++) {
            JUDDER_ZONE("item");
        }
        JUDDER_VALUE(name, turn);
        void *volatile block = malloc(BLOCK_BYTES);
        free(block);
        JUDDER_ASYNC_END("request", worker);
        JUDDER_END();
        if (turn % jobs == jobs - 1)
            pthread_barrier_wait(&barrier);
    }
    return NULL;
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 3);
    steps = strtol(argv[1], NULL, 10);
    jobs = strtol(argv[2], NULL, 10);
    pthread_barrier_init(&barrier, NULL, THREADS + 1);
    pthread_t threads[THREADS];
    for (uintptr_t i = 0; i < THREADS; i++)
        threads[i] = start_thread(write_zones, (void *)i); /* NOLINT(performance-no-int-to-ptr) */
    JUDDER_FRAME();
    for (long step = 0; step < steps; step++) {
        reach("ready");
        pthread_barrier_wait(&barrier);
        pthread_barrier_wait(&barrier);
        JUDDER_FRAME();
        reach("written");
    }
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
