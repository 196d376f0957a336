/* Tells what the timers cost in memory, and works on deep stacks while the recorder is stopped. */
#include "timed.h"

#include <sys/mman.h>

enum {
    THREADS = 16
};

static pthread_barrier_t barrier;

static long status_kb(const char *key)
{
    char line[256];
    long kb = -1;
    FILE *file = fopen("/proc/self/status", "r");
    while (fgets(line, sizeof line, file))
        if (!strncmp(line, key, strlen(key)))
            kb = strtol(line + strlen(key), NULL, 10);
    fclose(file);
    return kb;
}

static void start_small_threads(pthread_t *threads, void *(*run)(void *))
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 65536);
    pthread_barrier_init(&barrier, NULL, THREADS + 1);
    for (int i = 0; i < THREADS; i++)
        REQUIRE(!pthread_create(&threads[i], &attributes, run, NULL));
    pthread_barrier_wait(&barrier);
}

static void *rest(void *unused)
{
    pthread_barrier_wait(&barrier);
    pause();
    return unused;
}

static void sizes(void)
{
    long size_kb = status_kb("VmSize:");
    REQUIRE(!mlockall(MCL_FUTURE));
    start_small_threads((pthread_t[THREADS]){0}, rest);
    printf("%ld %ld %ld\n", size_kb, (status_kb("VmSize:") - size_kb) / THREADS,
           status_kb("VmLck:") / THREADS);
}

/* Prints whether mlockall() succeeds with so many threads, and whether their stacks are then locked. */
static void locks_late(void)
{
    long count = strtol(getenv("THREAD_COUNT"), NULL, 10);
    for (long started = 0; started < count; started += THREADS)
        start_small_threads((pthread_t[THREADS]){0}, rest);
    int rc = mlockall(MCL_CURRENT | MCL_FUTURE);
    printf("%d %d\n", rc, status_kb("VmLck:") > 64 * count);
}

NAMED void *on_deep_stack(void *unused)
{
    volatile char deep[30000];
    deep[0] = 0;
    pthread_barrier_wait(&barrier);
    pthread_barrier_wait(&barrier);
    spin(3 * tick_ms() + deep[0]);
    pthread_barrier_wait(&barrier);
    pause();
    return unused;
}

static void crowd(void)
{
    start_small_threads((pthread_t[THREADS]){0}, on_deep_stack);
    reach("ready");
    pthread_barrier_wait(&barrier);
    pthread_barrier_wait(&barrier);
    reach("done");
}

int main(int argc, char **argv)
{
    SCENARIO(sizes)
    SCENARIO(locks_late)
    SCENARIO(crowd)
    return 2;
}
