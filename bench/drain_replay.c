/* Gives the drain the rounds that it would get if each of a program's threads had a processor of its own.
 *
 *     drain-replay CAPTURE THREADS BURSTS ZONE-THREADS
 *
 * The program and the drain take turns: a burst of 2 ms from every thread, then a round. It prints the CPU
 * time in nanoseconds of the program, of the writer's thread and of the shards. */
#include "record/pipeline.h"
#include "record/sources/probe/arena_host.h"

#include <fcntl.h>
#include <inttypes.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define BURST_NS (2 * MILLISECOND_NS)

static void require(bool is_true, const char *what)
{
    if (is_true)
        return;
    fprintf(stderr, "drain-replay: cannot %s\n", what);
    exit(1);
}

static int64_t cpu_ns(clockid_t clock)
{
    struct timespec used;
    clock_gettime(clock, &used);
    return used.tv_sec * SECOND_NS + used.tv_nsec;
}

/* Returns a socket that is its standard input and output. */
static int start_program(const struct arena_host *host, char **command)
{
    int ends[2];
    require(!socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends), "make a socket");
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, host->fd, host->fd);
    setenv(WIRE_ARENA_VARIABLE, host->locator, 1);
    require(!posix_spawn(NULL, command[0], &actions, NULL, command, environ), "start the program");
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    return ends[0];
}

int main(int argc, char **argv)
{
    static struct arena_host host;
    static struct timebase timebase;
    require(argc == 5, "use these arguments");
    timebase_start(&timebase, time_stamp_counter_is_trusted());
    require(arena_host_open(&host, (struct arena_settings){.use_counter = timebase.use_counter}) >= 0,
            "make an arena");
    int fd = open(argv[1], O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    require(fd >= 0, "create the capture");
    struct pipeline pipeline = {.writer = writer_open(fd, argv[1], STEP_NS)};
    pipeline.drain = drain_open(host.arena, &timebase, pipeline.writer, NULL);
    int program = start_program(&host, (char *[]){argv[4], argv[2], argv[3], "paced", NULL});

    int64_t program_ns = 0, writer_ns = -cpu_ns(CLOCK_THREAD_CPUTIME_ID),
            all_ns = -cpu_ns(CLOCK_PROCESS_CPUTIME_ID);
    for (long burst = 1, bursts = strtol(argv[3], NULL, 10); burst <= bursts; burst++) {
        require(write(program, "", 1) == 1 &&
                    read(program, &program_ns, sizeof program_ns) == sizeof program_ns,
                "get a burst");
        pipeline_drain(&pipeline, &timebase);
        if (burst % (FLUSH_INTERVAL_NS / BURST_NS) == 0)
            require(pipeline_flush(&pipeline, timebase_limit_ns(&timebase)) >= 0, "write the capture");
    }
    writer_ns += cpu_ns(CLOCK_THREAD_CPUTIME_ID);
    all_ns += cpu_ns(CLOCK_PROCESS_CPUTIME_ID);

    wait(NULL);
    drain_close(pipeline.drain);
    require(writer_finish(pipeline.writer, timebase_limit_ns(&timebase)) >= 0, "finish the capture");
    pipeline_free(&pipeline);
    arena_host_close(&host);
    printf("%" PRId64 " %" PRId64 " %" PRId64 "\n", program_ns, writer_ns, all_ns - writer_ns);
    return 0;
}
