/* Many threads and processes, short or idle. Those that work print the CPU time that they were charged. */
#include "scenarios.h"

#include <fcntl.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdint.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <threads.h>
#include <time.h>

#define APART __attribute__((noinline))

enum {
    JOBS_US = 500000,
    STALLS = 10,
};

static volatile uint64_t sink;
static int64_t job_us;
static char **arguments;

static int64_t cpu_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

__attribute__((always_inline)) static inline void spin(int64_t us)
{
    for (int64_t end_us = cpu_us() + us; cpu_us() < end_us;)
        for (int i = 0; i < 10000; i++)
            sink = sink * 3 + 1;
}

APART static void *job(void *unused)
{
    spin(job_us);
    return unused;
}

APART static int c11_job(void *unused)
{
    spin(job_us);
    return unused != NULL;
}

APART static void steady(void)
{
    spin(job_us / 2);
}

static void print_charged_us(void)
{
    int64_t sum = 0;
    for (int who = RUSAGE_CHILDREN; who <= RUSAGE_SELF; who++) {
        struct rusage usage;
        getrusage(who, &usage);
        sum += (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1000000 + usage.ru_utime.tv_usec +
               usage.ru_stime.tv_usec;
    }
    printf("%ld\n", sum);
}

static void threads(void)
{
    for (int64_t done_us = 0; done_us < JOBS_US; done_us += job_us) {
        run_thread(job, NULL);
        steady();
    }
    print_charged_us();
}

static void c11_threads(void)
{
    thrd_t thread;
    for (int64_t done_us = 0; done_us < JOBS_US; done_us += job_us)
        REQUIRE(thrd_create(&thread, c11_job, NULL) == thrd_success &&
                thrd_join(thread, NULL) == thrd_success);
    print_charged_us();
}

static void one_job(void)
{
    job(NULL);
}

static void start_children(char *scenario)
{
    for (int64_t done_us = 0; done_us < JOBS_US; done_us += job_us + 1000) {
        pid_t child = fork();
        if (!child && scenario)
            execv(arguments[0], (char *[]){arguments[0], scenario, arguments[2], NULL});
        if (!child)
            _exit(job(NULL) != NULL);
        REQUIRE(waitpid(child, NULL, 0) == child);
        steady();
    }
    print_charged_us();
}

static void forks(void)
{
    start_children(NULL);
}

static void execs(void)
{
    start_children("one_job");
}

static void *exec_threads(void *unused)
{
    spin(JOBS_US / 2);
    execv(arguments[0], (char *[]){arguments[0], "threads", arguments[2], NULL});
    return unused;
}

static void exec_from_thread(void)
{
    run_thread(exec_threads, NULL);
}

static int there[2], back[2];

APART static void *answer(void *unused)
{
    for (char byte; read(there[0], &byte, 1) == 1 && write(back[1], &byte, 1) == 1;)
        spin(job_us);
    return unused;
}

static void stay_here(void)
{
    cpu_set_t one = {0};
    CPU_SET(sched_getcpu(), &one);
    REQUIRE(!sched_setaffinity(0, sizeof one, &one));
}

/* On one processor, where the two pass their timers back and forth. */
static void take_turns(void)
{
    stay_here();
    REQUIRE(!pipe(there) && !pipe(back));
    pthread_t other = start_thread(answer, NULL);
    for (int64_t done_us = 0; done_us < JOBS_US; done_us += job_us) {
        char byte = 0;
        REQUIRE(write(there[1], &byte, 1) == 1 && read(back[0], &byte, 1) == 1);
        steady();
    }
    close(there[1]);
    pthread_join(other, NULL);
    print_charged_us();
}

static void copy_zeroes(void)
{
    static char block[1 << 16];
    for (int zeroes = open("/dev/zero", O_RDONLY); read(zeroes, block, sizeof block) > 0;)
        REQUIRE(write(there[1], block, sizeof block) == sizeof block);
}

/* On one processor, a child that is nearly always in the kernel feeds a parent that seldom is. */
static void pipeline(void)
{
    static char block[1 << 16];
    stay_here();
    REQUIRE(!pipe(there));
    pid_t child = fork();
    if (!child)
        copy_zeroes();
    for (int64_t done_us = 0; done_us < JOBS_US; done_us += job_us) {
        REQUIRE(read(there[0], block, sizeof block) > 0);
        job(NULL);
    }
    REQUIRE(!kill(child, SIGKILL) && waitpid(child, NULL, 0) == child);
    print_charged_us();
}

static void *rest(void *unused)
{
    pause();
    return unused;
}

static sem_t stall_begun, stall_over;

APART static void stall(void)
{
    REQUIRE(!sem_post(&stall_begun) && !sem_wait(&stall_over));
    sink++;
}

static int64_t number_after(pid_t tid, const char *file, const char *heading)
{
    char path[64], text[4096] = "";
    snprintf(path, sizeof path, "/proc/%d/%s", tid, file);
    int fd = open(path, O_RDONLY);
    REQUIRE(read(fd, text, sizeof text - 1) > 0 && !close(fd));
    return strtoll(strstr(text, heading) + strlen(heading), NULL, 10);
}

/* What the sampler has run, and a millisecond for each of its rests. Unlike the wall clock, that stands still
 * while a busy machine keeps it from looking. */
static int64_t sampler_time_us(pid_t sampler)
{
    return number_after(sampler, "schedstat", "") / 1000 +
           1000 * number_after(sampler, "status", "\nvoluntary_ctxt_switches:");
}

static void end_stalls(pid_t sampler)
{
    for (int turn = 0; turn < STALLS; turn++) {
        REQUIRE(!sem_wait(&stall_begun));
        for (int64_t end_us = sampler_time_us(sampler) + 80000; sampler_time_us(sampler) < end_us;)
            usleep(2000);
        REQUIRE(!sem_post(&stall_over));
    }
}

static void *work_and_stall(void *unused)
{
    for (int turn = 0; turn < STALLS; turn++) {
        spin(10000);
        stall();
    }
    return unused;
}

APART static void first_nap(void)
{
    usleep(600000);
    sink++;
}

APART static void second_nap(void)
{
    usleep(600001);
    sink++;
}

static void *nap_twice(void *unused)
{
    first_nap();
    second_nap();
    return unused;
}

static void idle_crowd(void)
{
    for (int i = 0; i < 2000; i++)
        start_thread(rest, NULL);
    REQUIRE(!sem_init(&stall_begun, 0, 0) && !sem_init(&stall_over, 0, 0) && puts("started") > 0 &&
            !fflush(stdout));
    char sampler[16];
    REQUIRE(fgets(sampler, sizeof sampler, stdin));
    pthread_t napper = start_thread(nap_twice, NULL), worker = start_thread(work_and_stall, NULL);
    end_stalls((pid_t)strtol(sampler, NULL, 10));
    pthread_join(worker, NULL);

    pthread_join(napper, NULL);
}

int main(int argc, char **argv)
{
    arguments = argv;
    job_us = argc > 2 ? strtol(argv[2], NULL, 10) : 0;
    SCENARIO(threads)
    SCENARIO(c11_threads)
    SCENARIO(one_job)
    SCENARIO(forks)
    SCENARIO(execs)
    SCENARIO(exec_from_thread)
    SCENARIO(take_turns)
    SCENARIO(pipeline)
    SCENARIO(idle_crowd)
    return 2;
}
