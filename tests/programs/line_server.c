/* Answers each line of its input. "slow" makes it sleep on the way, and "fork" hands the rest to a child. */
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static volatile int saved;

__attribute__((noinline)) static void save_order(void)
{
    nanosleep(&(struct timespec){.tv_nsec = 300000000}, NULL);
    saved++;
}

int main(void)
{
    for (char line[16]; fgets(line, sizeof line, stdin);) {
        if (!strcmp(line, "fork\n") && fork())
            return wait(NULL) < 0;
        if (!strcmp(line, "slow\n"))
            save_order();
        puts("done");
        fflush(stdout);
    }
    return 0;
}
