/* Profiles among threads, children, samplers and other recorders. */
#include "profile_scenarios.h"

#include <dirent.h>
#include <sys/prctl.h>
#include <sys/wait.h>

/* The thread's time as the ticks count it, on which timers fire too. On a busy machine, reading the exact
 * clock lets the scheduler switch threads just short of every tick. */
static int64_t cpu_ns(void)
{
    const clockid_t own_ticks = -4;
    struct timespec now;
    clock_gettime(own_ticks, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

static void spin(int64_t ns)
{
    for (int64_t end_ns = cpu_ns() + ns; cpu_ns() < end_ns;)
        for (volatile int i = 0; i < 100000; i++)
            continue;
}

#define WORK(function)                                   \
    __attribute__((noinline)) static void function(void) \
    {                                                    \
        JUDDER_ZONE(#function);                          \
        spin(40000000);                                  \
    }
WORK(work_unsampled)
WORK(work_sampled)
WORK(work_in_pause)
WORK(work_in_process_pause)
WORK(work_at_last)

static void *sleep_throughout(void *mutex)
{
    prctl(PR_SET_NAME, "sleeper");
    pthread_mutex_lock(mutex);
    pthread_mutex_unlock(mutex);
    return NULL;
}

static void sampling(void)
{
    pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&mutex);
    pthread_t sleeper = start_thread(sleep_throughout, &mutex);
    judder_thread_name("given name");
    struct judder_profile *fast = started("fast", NULL);
    work_unsampled();
    uint64_t series = JUDDER_PROFILE_ZONES | JUDDER_PROFILE_SAMPLES | JUDDER_PROFILE_WAITS;
    OK(judder_profile_set_options(fast, OPTIONS(.series = series)));
    struct judder_profile *slow = started("slow", OPTIONS(.series = JUDDER_PROFILE_SAMPLES, .hz = 100));
    work_sampled();
    OK(judder_profile_pause(fast));
    work_in_pause();
    OK(judder_profile_resume(fast));
    judder_pause();
    work_in_process_pause();
    judder_resume();
    OK(judder_profile_save(fast, "midway"));
    finish(fast);
    work_at_last();
    finish(slow);
    pthread_mutex_unlock(&mutex);
    pthread_join(sleeper, NULL);
}

static void forking(void)
{
    struct judder_profile *done = started("done", NULL);
    zones("early", 1);
    OK(judder_profile_stop(done));
    uint64_t series = JUDDER_PROFILE_ZONES | JUDDER_PROFILE_SAMPLES;
    struct judder_profile *profile = started("parent", OPTIONS(.series = series));
    zones("before fork", 1);
    int holder[2];
    REQUIRE(!pipe(holder));
    pid_t child = fork();
    if (!child) {
        close(holder[1]);
        zones("unrecorded", 1);
        REQUIRE(state(profile) == 0);
        OK(judder_profile_set_title(done, "inherited"));
        finish(done);
        OK(judder_profile_set_title(profile, "child"));
        OK(judder_profile_start(profile));
        work_sampled();
        finish(profile);
        _exit((int)read(holder[0], holder, 1));
    }
    zones("after fork", 1);
    finish(done);
    finish(profile);
    /* The child must not keep the parent's probe locked once the consumer has left. */
    while (*judder_gate)
        usleep(10000);
    profile = started("later", NULL);
    zones("later", 1);
    finish(profile);
    close(holder[1]);
    int status;
    REQUIRE(waitpid(child, &status, 0) == child && !status);
}

static void while_recorded(void)
{
    struct judder_profile *profile = made("own", NULL);
    frames("before", 2);
    reach("ready");
    zones("tried", 1);
    REQUIRE(judder_profile_start(profile) == -EBUSY && state(profile) == 0);
    refuse(-1, "another recorder");
    OK(judder_profile_set_options(profile, OPTIONS(.series = JUDDER_PROFILE_SAMPLES)));
    OK(judder_profile_start(profile));
    REQUIRE(judder_profile_set_options(profile, NULL) == -EBUSY && state(profile) == 2);
    work_sampled();
    finish(profile);
    zones("after", 1);
}

static void before_attaching(void)
{
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    struct judder_profile *profile = started("own", NULL);
    zones("own", 1);
    reach("active");
    zones("own", 1);
    finish(profile);
    while (*judder_gate)
        usleep(10000);
    reach("idle");
    while (!*judder_gate)
        usleep(1000);
    zones("foreign", 3);
}

static struct judder_profile *shared;

static void *meddle(void *number)
{
    int (*const changes[])(struct judder_profile *) = {judder_profile_start,  judder_profile_pause,
                                                       judder_profile_resume, judder_profile_clear,
                                                       judder_profile_stop,   judder_profile_flush};
    char title[] = {'t', (char)('0' + (intptr_t)number), 0};
    struct judder_profile *own = started(title, NULL), *copy;
    unsigned seed = (unsigned)(intptr_t)number;
    for (int i = 0; i < 60; i++) {
        zones(title, 50);
        int rc = changes[rand_r(&seed) % 6](shared);
        REQUIRE(rc == 0 || rc == -EINVAL);
        OK(judder_profile_set_options(
            shared, OPTIONS(.duration_ns = rand_r(&seed) % 3 * 500000, .series = 1 + i % 3)));
        OK(judder_profile_supply(shared, EVENT(title, 10)));
        OK(judder_profile_copy(&copy, shared));
        judder_profile_free(copy);
    }
    finish(own);
    return NULL;
}

static void threads(void)
{
    shared = started("shared", NULL);
    pthread_t meddlers[4];
    for (intptr_t i = 0; i < 4; i++)
        meddlers[i] = start_thread(meddle, (void *)i);
    for (int i = 0; i < 4; i++)
        pthread_join(meddlers[i], NULL);
    finish(shared);
}

static void without_standard_files(void)
{
    close_range(0, STDERR_FILENO, 0);
    struct judder_profile *profile = started("daemon", NULL);
    zones("once", 1);
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        REQUIRE(write(fd, "warning", 7) < 0);
    finish(profile);
}

static int count_entries(const char *path)
{
    DIR *folder = opendir(path);
    int count = 0;
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}

static void cycles(void)
{
    int descriptors = count_entries("/proc/self/fd"), tasks = count_entries("/proc/self/task");
    for (int i = 0; i < 200; i++) {
        struct judder_profile *profile = started("cycle", NULL);
        zones("once", 1);
        finish(profile);
    }
    while (count_entries("/proc/self/task") > tasks)
        usleep(10000);
    REQUIRE(count_entries("/proc/self/fd") == descriptors && !*judder_gate);
    FILE *maps = fopen("/proc/self/maps", "r");
    unsigned long shared_bytes = 0;
    for (char line[4096], *end; fgets(line, sizeof line, maps);) {
        unsigned long start = strtoul(line, &end, 16);
        shared_bytes += strstr(line, "judder-control") ? strtoul(end + 1, NULL, 16) - start : 0;
    }
    fclose(maps);
    REQUIRE(shared_bytes < 10 * 400000); /* what ten profiles map */
    started("left running at exit", OPTIONS(.series = JUDDER_PROFILE_SAMPLES));
}

int main(int argc, char **argv)
{
    SCENARIO(sampling)
    SCENARIO(forking)
    SCENARIO(while_recorded)
    SCENARIO(before_attaching)
    SCENARIO(threads)
    SCENARIO(without_standard_files)
    SCENARIO(cycles)
    return 2;
}
