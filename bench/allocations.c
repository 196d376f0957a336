/* Pairs of malloc() and free(), 20 calls deep without frame pointers, under 32 stacks in random order; or
 * pairs of locking and unlocking a mutex that nobody else wants. Prints the nanoseconds that they took, and
 * its peak memory. */
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>

#define APART __attribute__((noinline))

static void *volatile block;
static volatile uint64_t returns;

APART static void level_0(uint64_t bits)
{
    block = malloc(16 + bits % 256);
    free(block);
    returns++;
}

#define PLAIN(level, below)                        \
    APART static void level_##level(uint64_t bits) \
    {                                              \
        level_##below(bits);                       \
        returns++;                                 \
    }

/* Its two calls have different return addresses. */
#define FORKED(level, below)                       \
    APART static void level_##level(uint64_t bits) \
    {                                              \
        if (bits & 1) {                            \
            level_##below(bits >> 1);              \
            returns++;                             \
        } else {                                   \
            level_##below(bits >> 1);              \
            block = NULL;                          \
        }                                          \
    }

/* clang-format off */
PLAIN(1, 0) PLAIN(2, 1) FORKED(3, 2) PLAIN(4, 3) PLAIN(5, 4) PLAIN(6, 5) FORKED(7, 6) PLAIN(8, 7) PLAIN(9, 8)
PLAIN(10, 9) FORKED(11, 10) PLAIN(12, 11) PLAIN(13, 12) PLAIN(14, 13) FORKED(15, 14) PLAIN(16, 15) PLAIN(17, 16)
PLAIN(18, 17) FORKED(19, 18)

static void *do_nothing(void *unused)
/* clang-format on */
{
    return unused;
}

static int64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

int main(int argc, char **argv)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_t thread;
    if (argc != 3)
        return 2;
    long pairs = strtol(argv[2], NULL, 10);
    int wants_locks = !strcmp(argv[1], "locks");
    /* Until a second thread has existed, glibc's locks are no locks. */
    if (wants_locks && !pthread_create(&thread, NULL, do_nothing, NULL))
        pthread_join(thread, NULL);
    int64_t start_ns = now_ns();
    for (uint64_t state = 1; !wants_locks && pairs--;)
        level_19((state = state * 6364136223846793005u + 1442695040888963407u) >> 33);
    while (wants_locks && pairs--) {
        pthread_mutex_lock(&lock);
        pthread_mutex_unlock(&lock);
    }
    struct rusage usage;
    int64_t end_ns = now_ns();
    getrusage(RUSAGE_SELF, &usage);
    printf("result %lld %ld\n", (long long)(end_ns - start_ns), usage.ru_maxrss);
    return 0;
}
