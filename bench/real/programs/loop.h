/* What the C programs share: a loop at 60 Hz that plants the hitches named on the command line in turn,
 * and writes down when each happened. */
#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define APART __attribute__((noinline))
#define MS 1000000L
#define PLANT(function) ((struct plant){#function, function})

enum {
    PERIOD_NS = 16666667,
    WARM_UP_FRAMES = 20,
    FRAMES_BETWEEN = 10,
    ROUNDS = 3
};

struct plant {
    const char *name;
    void (*run)(void);
};

static volatile uint64_t sink;

static inline void need(int holds, const char *what)
{
    if (!holds) {
        perror(what);
        exit(1);
    }
}

static inline int64_t clock_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000 * MS + now.tv_nsec;
}

static inline int64_t now_ns(void)
{
    return clock_ns(CLOCK_MONOTONIC);
}

static inline int64_t cpu_ns(void)
{
    return clock_ns(CLOCK_THREAD_CPUTIME_ID);
}

static inline void sleep_until(int64_t time_ns)
{
    struct timespec until = {time_ns / (1000 * MS), time_ns % (1000 * MS)};
    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL))
        continue;
}

/* A macro, so that the time is the caller's own. It counts CPU time, which a busy machine cannot shorten. */
#define COMPUTE(ns)                                      \
    for (int64_t end = cpu_ns() + (ns); cpu_ns() < end;) \
        for (int step = 0; step < 20000; step++)         \
    sink = sink * 3 + 1

static inline void tell_truth(const char *plant, int64_t start_ns)
{
    static int truth;
    int64_t end_ns = now_ns();
    if (!truth)
        truth = open("truth.txt", O_WRONLY | O_APPEND | O_CLOEXEC);
    dprintf(truth, "%s %ld %ld\n", plant, start_ns, end_ns);
}

/* A macro, so that the benchmark's bookkeeping is in no hitch's stack. */
#define TELL(name, call)              \
    do {                              \
        int64_t called_ns = now_ns(); \
        call;                         \
        tell_truth(name, called_ns);  \
    } while (0)
#define RUN(function) TELL(#function, function())

static inline pthread_t start_thread(const char *name, void *(*body)(void *))
{
    pthread_t thread;
    need(!pthread_create(&thread, NULL, body, NULL), name);
    pthread_setname_np(thread, name);
    return thread;
}

/* Two bystanders, which no answer may blame: one never wakes, and one wakes often and does nothing. */
static inline void *await_crash(void *unused)
{
    pause();
    return unused;
}

static inline void *send_heartbeats(void *unused)
{
    while (!usleep(7000))
        continue;
    return unused;
}

static inline void start_bystanders(void)
{
    start_thread("crash-watch", await_crash);
    start_thread("heartbeat", send_heartbeats);
}

/* Frames are taken from the calls of this function. */
APART void tick(void) /* NOLINT(misc-definitions-in-headers): each program is one file */
{
    COMPUTE(MS / 2);
}

static inline void run_loop(const struct plant *plants, size_t plant_count, char **names)
{
    int name_count = 0;
    while (names[name_count])
        name_count++;
    start_bystanders();
    for (int frame = -WARM_UP_FRAMES; frame < ROUNDS * name_count * FRAMES_BETWEEN; frame++) {
        int64_t start_ns = now_ns();
        tick();
        for (size_t i = 0; i < plant_count && frame >= 0 && frame % FRAMES_BETWEEN == 0; i++)
            if (!strcmp(plants[i].name, names[frame / FRAMES_BETWEEN % name_count]))
                TELL(plants[i].name, plants[i].run());
        sleep_until(start_ns + PERIOD_NS);
    }
}
