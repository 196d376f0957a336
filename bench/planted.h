/* What the programs of planted.py share: utilities that every function uses, and each way of being slow. */
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/timerfd.h>
#include <time.h>
#include <unistd.h>

#define APART __attribute__((noinline))

static volatile int frame;
static volatile uint64_t sink;
static int random_fd, timer_fd;
static char buffer[64 << 20];
static size_t random_bytes_per_ms;
static pthread_mutex_t shared_lock = PTHREAD_MUTEX_INITIALIZER, job_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t job_changed = PTHREAD_COND_INITIALIZER;
static sem_t lock_taken, hog_wanted;
static void (*job)(void);
static int hog_us;

static inline int64_t now_us(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

/* Work is measured in CPU time, so that a busy machine does not shorten it. A host that holds up the
 * processor may pass for CPU time, so no one step counts for much. */
#define FOR_CPU_TIME(us)                                                                 \
    for (int64_t left_us = (us), last_us = now_us(CLOCK_THREAD_CPUTIME_ID); left_us > 0; \
         left_us -= counted_step_us(&last_us))

static inline int64_t counted_step_us(int64_t *last_us)
{
    int64_t step_us = now_us(CLOCK_THREAD_CPUTIME_ID) - *last_us;
    *last_us += step_us;
    return step_us < 4000 ? step_us : 4000;
}

APART static void burn(int64_t us)
{
    FOR_CPU_TIME (us)
        for (int i = 0; i < 20000; i++)
            sink = sink * 3 + 1;
}

APART static void copy_memory(int64_t us)
{
    FOR_CPU_TIME (us)
        memcpy(buffer + (sink & 1), buffer + (2 << 20), 1 << 20);
}

APART static void wait_for_vsync(int64_t period_us)
{
    int64_t due_us = (now_us(CLOCK_MONOTONIC) / period_us + 1) * period_us;
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME,
                    &(struct timespec){due_us / 1000000, due_us % 1000000 * 1000}, NULL);
}

/* Macros, so that the planted function is itself the caller. */
#define READ_SLOWLY(us)                                                                        \
    (timerfd_settime(timer_fd, 0, &(struct itimerspec){.it_value.tv_nsec = (us)*1000L}, NULL), \
     sink = read(timer_fd, buffer, 8))
#define CALL_KERNEL(us) (sink = read(random_fd, buffer, random_bytes_per_ms * (us) / 1000))
#define TOUCH_PAGES(us)                       \
    FOR_CPU_TIME (us)                         \
        for (int page = 0; page < 64; page++) \
    *(fresh_memory += 4096) = 1
#define START_JOB(function)                                                                 \
    (pthread_mutex_lock(&job_lock), job = (function), pthread_cond_broadcast(&job_changed), \
     pthread_mutex_unlock(&job_lock))
#define AWAIT_JOB()                                                                   \
    for (pthread_mutex_lock(&job_lock); job || (pthread_mutex_unlock(&job_lock), 0);) \
    pthread_cond_wait(&job_changed, &job_lock)

static volatile char *fresh_memory;

static void *run_worker(void *unused)
{
    for (pthread_mutex_lock(&job_lock);;) {
        while (!job)
            pthread_cond_wait(&job_changed, &job_lock);
        pthread_mutex_unlock(&job_lock);
        job();
        pthread_mutex_lock(&job_lock);
        job = NULL;
        pthread_cond_broadcast(&job_changed);
    }
    return unused;
}

static void *run_hog(void *unused)
{
    while (!sem_wait(&hog_wanted))
        burn(hog_us);
    return unused;
}

/* With a hog, the main thread shares its one processor and yields to it. */
static void set_up(int with_hog)
{
    pthread_t thread;
    random_fd = open("/dev/urandom", O_RDONLY);
    timer_fd = timerfd_create(CLOCK_MONOTONIC, 0);
    fresh_memory =
        mmap(NULL, 4ul << 30, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    madvise((void *)fresh_memory, 4ul << 30, MADV_NOHUGEPAGE);
    memset(buffer, 1, 24 << 20);
    int64_t start_us = now_us(CLOCK_THREAD_CPUTIME_ID);
    random_bytes_per_ms = (size_t)read(random_fd, buffer, 4 << 20) * 1000 /
                          (size_t)(now_us(CLOCK_THREAD_CPUTIME_ID) - start_us);
    sem_init(&lock_taken, 0, 0);
    sem_init(&hog_wanted, 0, 0);
    pthread_create(&thread, NULL, run_worker, NULL);
    if (!with_hog)
        return;
    cpu_set_t one, others;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    /* Or the worker would preempt the main thread too, and a planted lock wait would truly be none. */
    sched_getaffinity(0, sizeof others, &others);
    CPU_XOR(&others, &others, &one);
    pthread_setaffinity_np(thread, sizeof others, &others);
    sched_setaffinity(0, sizeof one, &one);
    pthread_create(&thread, NULL, run_hog, NULL);
    sched_setscheduler(0, SCHED_IDLE, &(struct sched_param){0});
}
