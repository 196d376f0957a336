/* Calls with planted counts, for -finstrument-functions. Each argument names a scenario. */
#include "scenarios.h"

#include <dlfcn.h>
#include <judder.h>
#include <setjmp.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <ucontext.h>

#ifndef __clang__
#pragma GCC diagnostic ignored "-Wclobbered" /* of a zone's guard, which never changes */
#endif

#define APART __attribute__((noinline))
#define UNTRACED __attribute__((no_instrument_function))
#define REPEAT(times) for (volatile int turn = 0; turn < (times); turn++)

static volatile int sink;
static sigjmp_buf landing;

static inline void tiny(void)
{
    sink++;
}

APART static void leaf(void)
{
    tiny();
}

APART static void branch(void)
{
    REPEAT(3)
    leaf();
    tiny();
}

static int fibonacci(int n) /* NOLINT(misc-no-recursion) */
{
    return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

APART static void resized(int bytes)
{
    volatile char block[bytes];
    _Alignas(64) volatile char aligned[64];
    block[0] = aligned[0] = 1;
    tiny();
    sink += block[0] + aligned[0];
}

static void plain(void)
{
    REPEAT(5)
    branch();
    resized(100 + sink % 2);
    sink = fibonacci(4 + (sink < 0));
}

APART static void jump(void)
{
    siglongjmp(landing, 1);
}

APART static void doomed(void)
{
    jump();
}

/* It reaches further down the stack than the calls that were left. */
APART static void roomy(void)
{
    volatile char block[6000];
    block[0] = 1;
    sink += block[0];
}

static int compare(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

APART static void recurse_and_land(int depth) /* NOLINT(misc-no-recursion) */
{
    if (!depth)
        jump();
    else if (depth != 3 || !sigsetjmp(landing, 0))
        recurse_and_land(depth - 1);
}

static void jumps(void)
{
    REPEAT(4)
    if (!sigsetjmp(landing, 0))
        doomed();
    roomy();
    if (!sigsetjmp(landing, 0))
        doomed();
    qsort((int[]){2, 1}, 2, sizeof(int), compare);
    recurse_and_land(4);
    tiny();
}

static void *worker(void *name)
{
    pthread_setname_np(pthread_self(), name);
    REPEAT(1000)
    leaf();
    return NULL;
}

static void *quitter(void *unused)
{
    pthread_exit(unused);
}

static void threads(void)
{
    pthread_t first = start_thread(worker, "first"), second = start_thread(worker, "second");
    pthread_join(first, NULL);
    pthread_join(second, NULL);
    run_thread(quitter, NULL);
    run_thread(worker, "third");
}

APART static void in_child(void)
{
    tiny();
}

APART static pid_t split(void)
{
    return fork();
}

static void forks(void)
{
    if (!split()) {
        in_child();
        _exit(0);
    }
    wait(NULL);
}

static void on_signal(int number)
{
    tiny();
    if (number == SIGUSR2)
        jump();
}

APART static void interrupted(int number)
{
    raise(number);
    tiny();
}

/* The handler's stack lies above the calls that it interrupts. */
static void signals(void)
{
    char stack[1 << 16];
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
    for (volatile int flags = 0; flags <= SA_ONSTACK; flags += SA_ONSTACK) {
        sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal, .sa_flags = flags}, NULL);
        sigaction(SIGUSR2, &(struct sigaction){.sa_handler = on_signal, .sa_flags = flags}, NULL);
        interrupted(SIGUSR1);
        if (!sigsetjmp(landing, 1))
            interrupted(SIGUSR2);
        roomy();
    }
    sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
}

APART static void open_zone(void)
{
    JUDDER_BEGIN("wrapped");
}

APART static void close_zone(void)
{
    JUDDER_ZONE_NUMBER(7);
    JUDDER_END();
}

APART static void doomed_in_zone(void)
{
    JUDDER_ZONE("skipped");
    jump();
}

static void mixed(void)
{
    REPEAT(3)
    {
        JUDDER_FRAME();
        JUDDER_ZONE("block");
        open_zone();
        tiny();
        close_zone();
        if (!sigsetjmp(landing, 0))
            doomed_in_zone();
        JUDDER_ZONE("landed");
    }
    tiny();
}

static void farewell(void)
{
    tiny();
}

static void exits(void)
{
    atexit(farewell);
    exit(5);
}

static volatile long alarms;
static volatile bool does_alarm_jump;

APART static void count_alarm(void)
{
    alarms++;
}

static void on_alarm(int number)
{
    count_alarm();
    if (does_alarm_jump)
        siglongjmp(landing, number);
}

UNTRACED static void set_alarms(long period_us)
{
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_alarm}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, period_us}, {0, period_us}}, NULL);
}

/* Most of the signals arrive inside a hook. Prints how often the handler and the loop ran. */
static void storm(void)
{
    long turns = 0;
    for (set_alarms(50); alarms < 500; turns++) {
        JUDDER_ZONE("turn");
        leaf();
        void *volatile block = malloc(1);
        free(block);
    }
    set_alarms(0);
    leaf();
    printf("%ld %ld\n", alarms, turns);
}

static void timeouts(void)
{
    does_alarm_jump = true;
    set_alarms(0);
    while (alarms < 300) {
        if (sigsetjmp(landing, 1))
            continue;
        tiny(); /* only a call further up shows the jump, and the next signal could come before the loop's */
        setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 50}, NULL);
        for (;;)
            leaf();
    }
    branch();
}

APART static void descend(int depth) /* NOLINT(misc-no-recursion) */
{
    if (depth > 1)
        descend(depth - 1);
}

static void deep(void)
{
    descend(20000);
    leaf();
}

static void plugins(void)
{
    const char *names[] = {"FIRST_PLUGIN", "SECOND_PLUGIN", "FIRST_PLUGIN"};
    REPEAT(3)
    {
        void *plugin = dlopen(getenv(names[turn]), RTLD_NOW);
        REQUIRE(plugin);
        ((void (*)(void))dlsym(plugin, "run_plugin"))();
        dlclose(plugin);
    }
}

static ucontext_t main_context, fiber_context;
static struct judder_fiber *fiber;

APART static void switch_to(struct judder_fiber *target)
{
    judder_fiber_switch(target);
    swapcontext(target ? &main_context : &fiber_context, target ? &fiber_context : &main_context);
}

static void in_fiber(void)
{
    REPEAT(100)
    {
        tiny();
        switch_to(NULL);
    }
}

static void fibers(void)
{
    char stack[1 << 16];
    getcontext(&fiber_context);
    fiber_context.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    makecontext(&fiber_context, in_fiber, 0);
    fiber = judder_fiber_create("fiber");
    REPEAT(3)
    switch_to(fiber);
}

APART static void pause_and_return(void)
{
    judder_pause();
}

APART static void resume_and_call(void)
{
    judder_resume();
    tiny();
}

static void pauses(void)
{
    pause_and_return();
    branch();
    resume_and_call();
    leaf();
}

APART static void load_level(void)
{
    void *volatile block = malloc(70001);
    usleep(60000);
    free(block);
}

APART void tick(int frame)
{
    branch();
    if (frame == 20)
        load_level();
}

static void game(void)
{
    REPEAT(30)
    tick(turn);
}

static void waits(void)
{
    reach("waiting");
}

static void hot(void)
{
    REPEAT(12000000)
    tiny();
    reach("cooled");
}

UNTRACED static int run(int argc, char **argv)
{
    SCENARIO(plain)
    SCENARIO(jumps)
    SCENARIO(threads)
    SCENARIO(forks)
    SCENARIO(signals)
    SCENARIO(mixed)
    SCENARIO(exits)
    SCENARIO(storm)
    SCENARIO(timeouts)
    SCENARIO(deep)
    SCENARIO(plugins)
    SCENARIO(fibers)
    SCENARIO(pauses)
    SCENARIO(game)
    SCENARIO(waits)
    SCENARIO(hot)
    return 2;
}

UNTRACED int main(int argc, char **argv)
{
    for (int at = 1; at < argc; at++)
        REQUIRE(!run(2, argv + at - 1));
    return 0;
}
