/* A game that is killed, loses its recorder or behaves badly. Every frame has zones, a value, CPU time, an
 * allocation and a wait, so that each way of recording has something to keep. */
#include "scenarios.h"

#include <fcntl.h>
#include <judder.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>

#define APART __attribute__((noinline))

enum {
    STEPS_PER_FRAME = 50,
    CALM_FRAMES = 20,
    SPIKE_US = 60000,
    DESCRIPTORS = 1000,
    THREADS = 2000,
    DEPTH = 10000,
    NAMES = 1000000,
};

static void *volatile block;
static volatile unsigned sink;
static int frame_count;

static int64_t cpu_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

APART static void spin(int64_t us)
{
    for (int64_t end_us = cpu_us() + us; cpu_us() < end_us;)
        for (int i = 0; i < 20000; i++)
            sink++;
}

APART static void tick(void)
{
    JUDDER_FRAME();
    JUDDER_ZONE("update");
    JUDDER_VALUE("frame", frame_count);
    frame_count++;
    for (int i = 0; i < STEPS_PER_FRAME; i++) {
        JUDDER_ZONE("step");
    }
    free(block = malloc(1234));
    spin(200);
    poll(NULL, 0, 1);
}

static void calm_frames(void)
{
    for (int i = 0; i < CALM_FRAMES; i++)
        tick();
}

/* Until its input ends. The file "progress" tells how many frames it has finished, however it dies. */
static void plays(void)
{
    int fd = open("progress", O_RDWR | O_CREAT | O_TRUNC, 0644);
    REQUIRE(!ftruncate(fd, sizeof frame_count));
    volatile int *progress = mmap(NULL, sizeof frame_count, PROT_WRITE, MAP_SHARED, fd, 0);
    printf("playing %d\n", getpid());
    fflush(stdout);
    while (poll(&(struct pollfd){.events = POLLIN}, 1, 0) <= 0) {
        tick();
        *progress = frame_count;
    }
    calm_frames();
    printf("played %d\n", frame_count);
}

static void *calm_thread(void *unused)
{
    calm_frames();
    return unused;
}

APART static void afterwards(void)
{
    spin(SPIKE_US);
    calm_frames();
}

/* Like a daemon, whose own file then gets every number that judder's descriptors had. */
static void closes_descriptors(void)
{
    calm_frames();
    closefrom(0);
    REQUIRE(open("own", O_RDWR | O_CREAT | O_TRUNC, 0644) == 0);
    for (int fd = 1; fd < DESCRIPTORS; fd++)
        REQUIRE(dup(0) == fd);
    afterwards();
    run_thread(calm_thread, NULL);
    if (!fork()) {
        calm_frames();
        for (int fd = 0; fd < DESCRIPTORS; fd++)
            REQUIRE(!fcntl(fd, F_GETFD));
        execl("/proc/self/exe", "survivor", "calm_frames", NULL);
    }
    int status;
    REQUIRE(wait(&status) > 0 && !status);
}

static volatile sig_atomic_t own_signals, other_signals;

static void count_signal(int number)
{
    own_signals += number == SIGPROF;
    other_signals += number != SIGPROF;
}

APART static void with_own_profiler(void)
{
    setitimer(ITIMER_PROF, &(struct itimerval){{0, 1000}, {0, 1000}}, NULL);
    while (own_signals < 20)
        spin(1000);
    calm_frames();
    setitimer(ITIMER_PROF, &(struct itimerval){0}, NULL);
}

/* Like a crash reporter, it takes every other signal too. */
static void handles_signals(void)
{
    for (int number = 1; number < NSIG; number++)
        sigaction(number, &(struct sigaction){.sa_handler = count_signal}, NULL);
    with_own_profiler();
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    afterwards();
    REQUIRE(!other_signals);
}

static pthread_barrier_t all_started;

static void *join_crowd(void *number)
{
    char name[16];
    snprintf(name, sizeof name, "worker %d", (int)(intptr_t)number);
    pthread_setname_np(pthread_self(), name);
    JUDDER_ZONE_DYNAMIC(name);
    free(block = malloc(4321));
    pthread_barrier_wait(&all_started);
    return NULL;
}

static void starts_a_crowd(void)
{
    static pthread_t threads[THREADS];
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 128 << 10);
    pthread_barrier_init(&all_started, NULL, THREADS + 1);
    calm_frames();
    for (intptr_t i = 0; i < THREADS; i++)
        REQUIRE(!pthread_create(&threads[i], &small, join_crowd, (void *)i));
    getenv("CROWD_PLAYS") ? plays() : calm_frames();
    pthread_barrier_wait(&all_started);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    tick();
}

APART static void descend(int levels) /* NOLINT(misc-no-recursion) */
{
    JUDDER_ZONE("level");
    if (levels > 1) {
        descend(levels - 1);
    } else {
        free(block = malloc(4321));
        spin(SPIKE_US);
        poll(NULL, 0, 20);
    }
}

static void recurses(void)
{
    calm_frames();
    descend(DEPTH);
    calm_frames();
}

static void invents_names(void)
{
    calm_frames();
    for (int i = 0; i < NAMES; i++) {
        char name[24];
        snprintf(name, sizeof name, "entity %d", i);
        JUDDER_ZONE_DYNAMIC(name);
        if (i == NAMES - 1)
            spin(SPIKE_US);
    }
    calm_frames();
}

int main(int argc, char **argv)
{
    SCENARIO(calm_frames)
    SCENARIO(plays)
    SCENARIO(closes_descriptors)
    SCENARIO(handles_signals)
    SCENARIO(starts_a_crowd)
    SCENARIO(recurses)
    SCENARIO(invents_names)
    return 98;
}
