/* Threads that lose their processor, oversleep or nap often, and processes that take the processor. Most
 * scenarios go on until the input ends. */
#include "scenarios.h"

#include <linux/futex.h>
#include <poll.h>
#include <sched.h>
#include <stdint.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/select.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <sys/wait.h>
#include <time.h>

#define APART __attribute__((noinline))
#define MS INT64_C(1000000)

static volatile int sink;
static const char *argument;

static int64_t now_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000 * MS + now.tv_nsec;
}

static struct timespec timespec_of(int64_t ns)
{
    return (struct timespec){ns / (1000 * MS), ns % (1000 * MS)};
}

static void spin(int64_t ns)
{
    for (int64_t end_ns = now_ns(CLOCK_MONOTONIC) + ns; now_ns(CLOCK_MONOTONIC) < end_ns;)
        sink++;
}

static void *run_spinner(void *name)
{
    prctl(PR_SET_NAME, name);
    for (;;)
        spin(MS);
    return NULL;
}

/* With this policy, waking up does not take the processor from whoever has it. */
static void *run_sleeper(void *name)
{
    prctl(PR_SET_NAME, name);
    REQUIRE(!sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){0}));
    for (;;)
        usleep(300);
    return NULL;
}

static void spinner(void)
{
    start_thread(run_spinner, "victim");
    reach("started");
}

static void sleeper(void)
{
    start_thread(run_sleeper, "victim");
    reach("started");
}

static void siblings(void)
{
    start_thread(run_spinner, "sibling");
    spinner();
}

/* None of them has a third of the processor. With a session each, they together outweigh a stranger. */
static void pool(void)
{
    pid_t parent = getpid();
    for (int child = 0; child < 5; child++) {
        if (fork())
            continue;
        REQUIRE(setsid() > 0 && !prctl(PR_SET_PDEATHSIG, SIGKILL) && getppid() == parent);
        run_spinner("sibling");
    }
    spinner();
}

static void hog(void)
{
    prctl(PR_SET_NAME, argument);
    start_thread(run_spinner, "worker");
    reach("started");
}

/* It has the largest share of a processor that others want too. */
static void greedy_hog(void)
{
    for (int i = 0; i < 3; i++)
        start_thread(run_spinner, "worker");
    hog();
}

static void brief_hogs(void)
{
    prctl(PR_SET_NAME, "parent");
    for (;;) {
        if (!fork()) {
            prctl(PR_SET_NAME, argument);
            spin(30 * MS);
            _exit(0);
        }
        wait(NULL);
        usleep(20000);
    }
}

static void crowd(void)
{
    for (long left = strtol(argument, NULL, 10); left > 0; left--)
        if (!fork())
            _exit(poll(&(struct pollfd){.fd = STDIN_FILENO}, 1, -1) < 0);
    reach("started");
    while (wait(NULL) > 0)
        continue;
}

#define SLEEP_NS (10 * MS)
#define SLEEP(name, call)        \
    APART static void name(void) \
    {                            \
        sink += (int)(call);     \
    }

static int word, epoll_fd, timer_fd;
static struct timespec span = {0, SLEEP_NS}, until;

/* Any interrupt fires a timer that is due, unless one that is not stands before it in its clock's queue. */
static struct timespec *soon(clockid_t clock)
{
    struct itimerspec ahead = {.it_value = timespec_of(now_ns(CLOCK_REALTIME) + 3 * SLEEP_NS)};
    timerfd_settime(timer_fd, TFD_TIMER_ABSTIME, &ahead, NULL);
    until = timespec_of(now_ns(clock) + SLEEP_NS);
    return &until;
}

SLEEP(in_nanosleep, syscall(SYS_nanosleep, &span, NULL))
SLEEP(in_relative, clock_nanosleep(CLOCK_MONOTONIC, 0, &span, NULL))
SLEEP(in_absolute, clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, soon(CLOCK_MONOTONIC), NULL))
SLEEP(in_real_time, clock_nanosleep(CLOCK_REALTIME, TIMER_ABSTIME, soon(CLOCK_REALTIME), NULL))
SLEEP(in_futex, syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 0, &span))
SLEEP(in_futex_until, syscall(SYS_futex, &word, FUTEX_WAIT_BITSET_PRIVATE | FUTEX_CLOCK_REALTIME, 0,
                              soon(CLOCK_REALTIME), NULL, FUTEX_BITSET_MATCH_ANY))
SLEEP(in_poll, poll(NULL, 0, SLEEP_NS / MS))
SLEEP(in_ppoll, ppoll(NULL, 0, &span, NULL))
SLEEP(in_select, select(0, NULL, NULL, NULL, &(struct timeval){0, SLEEP_NS / 1000}))
SLEEP(in_epoll, epoll_wait(epoll_fd, &(struct epoll_event){0}, 1, SLEEP_NS / MS))

static void *run_oversleeper(void *unused)
{
    static void (*const sleeps[])(void) = {in_nanosleep,   in_relative, in_absolute, in_real_time, in_futex,
                                           in_futex_until, in_poll,     in_ppoll,    in_select,    in_epoll};
    prctl(PR_SET_NAME, "oversleeper");
    prctl(PR_SET_TIMERSLACK, 30 * MS);
    epoll_fd = epoll_create1(0);
    timer_fd = timerfd_create(CLOCK_REALTIME, 0);
    for (size_t turn = 0;; turn++)
        sleeps[turn % (sizeof sleeps / sizeof *sleeps)]();
    return unused;
}

/* The main thread's wait ends long before its timeout. */
static void oversleep(void)
{
    start_thread(run_oversleeper, NULL);
    poll(&(struct pollfd){STDIN_FILENO, .events = POLLIN}, 1, 1000000);
}

static long blockings(void)
{
    struct rusage usage;
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_nvcsw;
}

APART static void nap(void)
{
    for (int i = 0; i < 700; i++)
        usleep(100);
    sink++;
}

static void naps(void)
{
    reach("before");
    long before = blockings();
    nap();
    printf("%ld\n", blockings() - before);
    fflush(stdout);
    poll(&(struct pollfd){STDIN_FILENO, .events = POLLIN}, 1, -1);
}

int main(int argc, char **argv)
{
    argument = argv[argc - 1];
    SCENARIO(spinner)
    SCENARIO(sleeper)
    SCENARIO(siblings)
    SCENARIO(pool)
    SCENARIO(hog)
    SCENARIO(greedy_hog)
    SCENARIO(brief_hogs)
    SCENARIO(crowd)
    SCENARIO(oversleep)
    SCENARIO(naps)
    return 2;
}
