/* A master that has workers before anybody attaches, and that never calls serve() itself.
 *
 * Each worker is named after how it came about. Each line of the input is a round: the master lets every
 * worker call serve() COUNT times, and then says so. After "f" it first forks a further worker, and after "x"
 * one that calls exec. */
#include "scenarios.h"

#include <sys/prctl.h>
#include <sys/wait.h>

#ifdef WITH_PROBE
#include <judder.h>
#endif

enum {
    COUNT = 12,
    MAX_WORKERS = 8
};

static struct {
    int requests, replies;
} workers[MAX_WORKERS];
static int worker_count;
static volatile int served;

__attribute__((noinline)) void serve(void)
{
#ifdef WITH_PROBE
    JUDDER_ZONE("serve");
    JUDDER_FRAME();
#endif
    served++;
}

static _Noreturn void work(const char *name)
{
    prctl(PR_SET_NAME, name);
    char byte = 0;
    while (write(STDOUT_FILENO, &byte, 1) == 1 && read(STDIN_FILENO, &byte, 1) == 1)
        for (int i = 0; i < COUNT; i++)
            serve();
    _exit(0);
}

static void await_reply(int worker)
{
    char byte;
    REQUIRE(read(workers[worker].replies, &byte, 1) == 1);
}

static void start_worker(const char *name, const char *program)
{
    int requests[2], replies[2];
    REQUIRE(worker_count < MAX_WORKERS && !pipe(requests) && !pipe(replies));
    workers[worker_count].requests = requests[1];
    workers[worker_count++].replies = replies[0];
    if (fork()) {
        close(requests[0]);
        close(replies[1]);
        await_reply(worker_count - 1);
        return;
    }
    dup2(requests[0], STDIN_FILENO);
    dup2(replies[1], STDOUT_FILENO);
    for (int i = 0; i < worker_count; i++)
        close(workers[i].requests);
    if (!strcmp(name, "grandchild") && fork())
        _exit(wait(NULL) < 0);
    if (program)
        execl(program, program, "worker", name, NULL);
    work(name);
}

int main(int argc, char **argv)
{
    if (argc == 3)
        work(argv[2]);
    start_worker("forked", NULL);
    start_worker("grandchild", NULL);
    start_worker("execed", argv[0]);
    puts("ready");
    fflush(stdout);
    for (char line[8]; fgets(line, sizeof line, stdin); fflush(stdout)) {
        if (line[0] != '\n')
            start_worker(line[0] == 'f' ? "late" : "late-execed", line[0] == 'f' ? NULL : argv[0]);
        for (int i = 0; i < worker_count; i++) {
            REQUIRE(write(workers[i].requests, "", 1) == 1);
            await_reply(i);
        }
        puts("served");
    }
    for (int i = 0; i < worker_count; i++)
        close(workers[i].requests);
    for (int status; wait(&status) > 0;)
        REQUIRE(!status);
}
