/* Forks and runs /bin/true 500 times, one after the other, and prints how many nanoseconds that took. */
#include <stdio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
    FORKS = 500
};

static long long now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

int main(void)
{
    long long start_ns = now_ns();
    for (int i = 0; i < FORKS; i++) {
        pid_t child = fork();
        if (!child) {
            execl("/bin/true", "true", (char *)NULL);
            _exit(127);
        }
        int status;
        if (child < 0 || waitpid(child, &status, 0) < 0 || status)
            return 1;
    }
    printf("%lld\n", now_ns() - start_ns);
}
