/* Starts and joins empty threads on processor 0. Prints the median nanoseconds that one takes. With an
 * argument, each inherits that many perf events that do nothing. */
#include <linux/perf_event.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum {
    THREADS = 1000
};

static long now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

static void *do_nothing(void *unused)
{
    return unused;
}

static int compare(const void *a, const void *b)
{
    return (*(const long *)a > *(const long *)b) - (*(const long *)a < *(const long *)b);
}

int main(int argc, char **argv)
{
    cpu_set_t first;
    CPU_ZERO(&first);
    CPU_SET(0, &first);
    if (sched_setaffinity(0, sizeof first, &first))
        return 1;
    struct perf_event_attr idle = {PERF_TYPE_SOFTWARE, sizeof idle, PERF_COUNT_SW_DUMMY, .inherit = 1,
                                   .exclude_kernel = 1};
    for (long count = argc > 1 ? strtol(argv[1], NULL, 10) : 0; count > 0; count--)
        if (syscall(SYS_perf_event_open, &idle, 0, count > 1, -1, 0) < 0)
            return 1;
    long times_ns[THREADS];
    for (int i = 0; i < THREADS; i++) {
        long start_ns = now_ns();
        pthread_t thread;
        if (pthread_create(&thread, NULL, do_nothing, NULL) || pthread_join(thread, NULL))
            return 1;
        times_ns[i] = now_ns() - start_ns;
    }
    qsort(times_ns, THREADS, sizeof *times_ns, compare);
    printf("%ld\n", times_ns[THREADS / 2]);
    return 0;
}
