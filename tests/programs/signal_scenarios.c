/* Programs that get signals, or are stopped. */
#include "scenarios.h"

#include <judder.h>
#include <signal.h>
#include <time.h>

static void sleep_ms(long ms)
{
    for (struct timespec left = {ms / 1000, ms % 1000 * 1000000}; nanosleep(&left, &left);)
        continue;
}

/* Prints each signal with its value, until the last real-time one. */
static void lists_signals(void)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    printf("ready %d\n", getpid());
    for (siginfo_t signal = {0}; !fflush(stdout) && signal.si_signo != SIGRTMAX;)
        if (sigwaitinfo(&all, &signal) > 0)
            printf("%d %d\n", signal.si_signo, signal.si_code == SI_QUEUE ? signal.si_value.sival_int : 0);
}

static void leaves_the_group(void)
{
    REQUIRE(!setpgid(0, 0));
    lists_signals();
}

static volatile sig_atomic_t wants_quit;

static void note_quit(int signal)
{
    wants_quit = signal;
}

static void saves_slowly(void)
{
    sigaction(SIGINT, &(struct sigaction){.sa_handler = note_quit}, NULL);
    sigaction(SIGTERM, &(struct sigaction){.sa_handler = note_quit}, NULL);
    printf("ready %d\n", getpid());
    fflush(stdout);
    while (!wants_quit)
        sleep_ms(5);
    sleep_ms(3000);
    JUDDER_MESSAGE(JUDDER_INFO, "saved");
    exit(7);
}

static int has_marks;

__attribute__((noinline)) void tick(int number)
{
    JUDDER_ZONE("frame");
    sleep_ms(1);
    if (number == 20)
        reach("playing");
}

/* Of its 41 turns, the middle one waits for a line. */
static void plays_zones(void)
{
    for (int number = 0; number < 41; number++) {
        tick(number);
        if (has_marks)
            JUDDER_FRAME();
    }
    reach("played");
}

static void plays(void)
{
    has_marks = 1;
    plays_zones();
}

static void floods(void)
{
    for (;; sleep_ms(1)) {
        for (int i = 0; i < 2000; i++)
            JUDDER_VALUE("noise", rand());
        JUDDER_FRAME();
    }
}

int main(int argc, char **argv)
{
    SCENARIO(lists_signals)
    SCENARIO(leaves_the_group)
    SCENARIO(saves_slowly)
    SCENARIO(plays)
    SCENARIO(plays_zones)
    SCENARIO(floods)
    return 2;
}
