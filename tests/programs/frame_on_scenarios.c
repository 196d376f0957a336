/* Programs that call tick(), and that fail if being watched changes what they see. */
#include "frame_on_opaque.h"
#include "scenarios.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/epoll.h>
#include <sys/wait.h>

enum {
    COUNT = 12,
    THREADS = 3,
};

static atomic_int ticks, handled;
static atomic_bool is_over;

OPAQUE static void tick(void)
{
    ticks++;
}

/* Its tail call hides its return from perf events. */
OPAQUE static void step(void)
{
    tick();
}

static void plain(void)
{
    for (int i = 0; i < COUNT; i++)
        step();
}

static void *run_plain(void *unused)
{
    plain();
    return unused;
}

static void threads(void)
{
    pthread_t all[THREADS];
    for (int i = 0; i < THREADS; i++)
        all[i] = start_thread(run_plain, NULL);
    for (int i = 0; i < THREADS; i++)
        pthread_join(all[i], NULL);
    run_thread(run_plain, NULL);
}

static void forks(void)
{
    plain();
    pid_t child = fork();
    plain();
    int status;
    REQUIRE(!child || (waitpid(child, &status, 0) == child && !status));
}

static void *exec_plain(void *unused)
{
    execl("/proc/self/exe", "again", "plain", NULL);
    return unused;
}

static void execs_on_a_thread(void)
{
    run_thread(exec_plain, NULL);
}

static void execs_after_calls(void)
{
    plain();
    exec_plain(NULL);
}

static void outlives_its_first_thread(void)
{
    start_thread(run_plain, NULL);
    pthread_exit(NULL);
}

static void count_signal(int signal)
{
    (void)signal;
    handled++;
}

static void *send_ignored_signals(void *unused)
{
    for (; !is_over; usleep(500))
        kill(getpid(), SIGWINCH);
    return unused;
}

static void handles_signals(void)
{
    REQUIRE(!sigaction(SIGTRAP, &(struct sigaction){.sa_handler = count_signal}, NULL));
    for (int i = 0; i < COUNT; i++) {
        step();
        raise(SIGTRAP);
        __asm__ volatile("int3");
    }
    REQUIRE(handled == 2 * COUNT);

    struct epoll_event event;
    int waiter = epoll_create1(0);
    pthread_t sender = start_thread(send_ignored_signals, NULL);
    for (int i = 0; i < COUNT; i++)
        REQUIRE(epoll_wait(waiter, &event, 1, 5) == 0);
    is_over = true;
    pthread_join(sender, NULL);

    REQUIRE(!sigaction(SIGALRM, &(struct sigaction){.sa_handler = count_signal}, NULL));
    ualarm(10000, 10000);
    REQUIRE(epoll_wait(waiter, &event, 1, -1) < 0 && errno == EINTR);
}

static void *run_with_signals_blocked(void *unused)
{
    sigset_t mask;
    sigfillset(&mask);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    plain();
    pthread_sigmask(SIG_SETMASK, NULL, &mask);
    REQUIRE(sigismember(&mask, SIGTRAP));
    return unused;
}

static void blocks_signals(void)
{
    REQUIRE(!sigaction(SIGTRAP, &(struct sigaction){.sa_handler = count_signal}, NULL));
    run_thread(run_with_signals_blocked, NULL);
    raise(SIGTRAP);
    REQUIRE(handled == 1);
}

static void stops_a_job(void)
{
    int status;
    pid_t child = fork();
    if (!child) {
        plain();
        raise(SIGSTOP);
        plain();
        raise(SIGUSR1);
    }
    REQUIRE(waitpid(child, &status, WUNTRACED) == child && WIFSTOPPED(status) && WSTOPSIG(status) == SIGSTOP);
    usleep(50000);
    REQUIRE(!waitpid(child, &status, WNOHANG) && !kill(child, SIGCONT));
    REQUIRE(waitpid(child, &status, 0) == child && WIFSIGNALED(status) && WTERMSIG(status) == SIGUSR1);
}

static void *wait_and_step(void *unused)
{
    struct epoll_event event;
    for (int waiter = epoll_create1(0); !is_over; step())
        REQUIRE(epoll_wait(waiter, &event, 1, 1) == 0);
    return unused;
}

/* Runs until its input ends, and answers each line once it has made more calls. */
static void serves(void)
{
    pthread_t worker = start_thread(wait_and_step, NULL);
    struct epoll_event event = {.events = EPOLLIN};
    int waiter = epoll_create1(0);
    REQUIRE(!epoll_ctl(waiter, EPOLL_CTL_ADD, STDIN_FILENO, &event));
    char byte;
    do {
        for (int goal = ticks + COUNT; ticks < goal;)
            usleep(1000);
        printf("serving %d\n", getpid());
        fflush(stdout);
        REQUIRE(epoll_wait(waiter, &event, 1, -1) == 1);
    } while (read(STDIN_FILENO, &byte, 1) == 1);
    is_over = true;
    pthread_join(worker, NULL);
    puts("unharmed");
}

int main(int argc, char **argv)
{
    SCENARIO(plain)
    SCENARIO(threads)
    SCENARIO(forks)
    SCENARIO(execs_on_a_thread)
    SCENARIO(execs_after_calls)
    SCENARIO(outlives_its_first_thread)
    SCENARIO(handles_signals)
    SCENARIO(blocks_signals)
    SCENARIO(stops_a_job)
    SCENARIO(serves)
    return 2;
}
