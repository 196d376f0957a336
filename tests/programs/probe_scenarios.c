/* The probe among threads, processes, fibers and pauses, and at its limits. */
#include "scenarios.h"

#include <dirent.h>
#include <judder.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#define EMPTY_ZONE(name)   \
    do {                   \
        JUDDER_ZONE(name); \
    } while (0)

static pthread_barrier_t barrier;

static void meet(void)
{
    pthread_barrier_wait(&barrier);
}

static void idle(void)
{
    for (int i = 0; i < 1000000; i++)
        EMPTY_ZONE("unseen");
    JUDDER_FRAME();
    int threads = 0, lowest_free_fd = dup(STDERR_FILENO);
    DIR *tasks = opendir("/proc/self/task");
    REQUIRE(tasks);
    for (struct dirent *task; (task = readdir(tasks));)
        threads += task->d_name[0] != '.';
    closedir(tasks);
    printf("%d thread, descriptor %d, gate %d\n", threads, lowest_free_fd, *judder_gate != 0);
}

static void *short_life(void *number)
{
    char name[32];
    snprintf(name, sizeof name, "worker %zu", (size_t)number);
    judder_thread_name(name);
    JUDDER_ZONE_DYNAMIC(name);
    return NULL;
}

static void short_threads(void)
{
    for (size_t first = 0; first < 3000; first += 10) {
        pthread_t threads[10];
        for (size_t i = 0; i < 10; i++)
            threads[i] = start_thread(short_life, (void *)(first + i));
        for (size_t i = 0; i < 10; i++)
            pthread_join(threads[i], NULL);
    }
}

static void *renamed_by_system(void *unused)
{
    EMPTY_ZONE("system");
    prctl(PR_SET_NAME, "renamed late");
    return unused;
}

static void *named_twice(void *unused)
{
    judder_thread_name("first");
    EMPTY_ZONE("given");
    judder_thread_name("a name longer than the system allows");
    prctl(PR_SET_NAME, "overruled");
    return unused;
}

static void *unnamed(void *unused)
{
    EMPTY_ZONE("inherited");
    return unused;
}

static void names(void)
{
    run_thread(renamed_by_system, NULL);
    run_thread(named_twice, NULL);
    run_thread(unnamed, NULL);
}

__attribute__((constructor(101))) static void before_main(void)
{
    if (getenv("OUTSIDE_MAIN"))
        EMPTY_ZONE("constructor");
}

__attribute__((destructor(101))) static void after_main(void)
{
    if (getenv("OUTSIDE_MAIN"))
        EMPTY_ZONE("destructor");
}

static void at_exit(void)
{
    EMPTY_ZONE("atexit");
}

static void destroy_key(void *unused)
{
    (void)unused;
    EMPTY_ZONE("key destructor");
}

static void *set_key(void *key)
{
    pthread_setspecific(*(pthread_key_t *)key, key);
    JUDDER_BEGIN("left open");
    return NULL;
}

static void outside_main(void)
{
    pthread_key_t key;
    pthread_key_create(&key, destroy_key);
    run_thread(set_key, &key);
    atexit(at_exit);
}

static void forks(void)
{
    pid_t child;
    {
        JUDDER_ZONE("around");
        if ((child = fork()))
            REQUIRE(waitpid(child, NULL, 0) == child);
        for (int i = 0; i < (child ? 2000 : 3000); i++)
            EMPTY_ZONE("within");
    }
    EMPTY_ZONE("after");
    if (child)
        printf("%d %d\n", getpid(), child);
}

static void execs(void)
{
    JUDDER_ZONE("old image");
    execl("/proc/self/exe", "second", "hello", NULL);
}

static void hello(void)
{
    JUDDER_ZONE("hello");
    printf("%d\n", getpid());
}

static void *continue_fiber(void *fiber)
{
    JUDDER_ZONE("second thread");
    judder_fiber_switch(fiber);
    EMPTY_ZONE("on second");
    JUDDER_END();
    JUDDER_BEGIN("abandoned");
    judder_fiber_destroy(fiber);
    EMPTY_ZONE("own again");
    return NULL;
}

static void fibers(void)
{
    struct judder_fiber *first = judder_fiber_create("first"), *second = judder_fiber_create("second");
    JUDDER_ZONE("scheduler");
    judder_fiber_switch(first);
    JUDDER_BEGIN("job");
    EMPTY_ZONE("on main");
    judder_fiber_switch(second);
    EMPTY_ZONE("other job");
    judder_fiber_switch(NULL);
    run_thread(continue_fiber, first);
    judder_fiber_destroy(second);
    judder_fiber_destroy(NULL);
    EMPTY_ZONE("done");
}

static void *end_requests(void *unused)
{
    for (uint64_t id = 100; id--;)
        JUDDER_ASYNC_END("request", id << 40);
    JUDDER_ASYNC_END("request", 5);
    return unused;
}

static void async_spans(void)
{
    JUDDER_ASYNC_BEGIN("never ends", 0);
    for (uint64_t id = 0; id < 100; id++)
        JUDDER_ASYNC_BEGIN("request", id << 40);
    run_thread(end_requests, NULL);
}

static void supplied_spans(void)
{
    uint64_t now = judder_now_ns();
    JUDDER_SPAN("gpu", "shadows", now + 100, now + 401);
    JUDDER_SPAN("copy", "upload", now + 100, now + 207);
    JUDDER_SPAN("gpu", "pass", now, now + 1000);
    JUDDER_SPAN("gpu", "backwards", now + 1, now);
    JUDDER_SPAN("gpu", "another clock", 1, 2);
    JUDDER_SPAN("gpu", "far future", now, UINT64_MAX);
}

/* Only on the same clock does each span fall into the frame in which it was timed. */
static void one_clock(void)
{
    JUDDER_FRAME();
    for (int frame = 0; frame < 5; frame++) {
        usleep(2000);
        uint64_t now = judder_now_ns();
        usleep(2000);
        JUDDER_FRAME();
        JUDDER_SPAN("gpu", frame == 3 ? "fourth" : "other", now, now + 1);
    }
}

static void *quiet_through_pause(void *unused)
{
    JUDDER_BEGIN("quiet");
    meet();
    meet();
    EMPTY_ZONE("woken");
    JUDDER_END();
    return unused;
}

static void pauses(void)
{
    pthread_t quiet = start_thread(quiet_through_pause, NULL);
    meet();
    JUDDER_FRAME();
    JUDDER_FRAME();
    JUDDER_ASYNC_BEGIN("async", 1);
    JUDDER_BEGIN("cut");
    judder_pause();
    judder_pause();
    EMPTY_ZONE("unseen");
    JUDDER_VALUE("unseen", 1);
    JUDDER_FRAME();
    JUDDER_BEGIN("begun in the pause");
    judder_resume();
    JUDDER_ZONE_TEXT("has no zone");
    EMPTY_ZONE("resumed");
    JUDDER_END();
    JUDDER_END();
    JUDDER_ASYNC_END("async", 1);
    judder_resume();
    for (int i = 0; i < 3; i++)
        JUDDER_FRAME();
    meet();
    pthread_join(quiet, NULL);
}

static void too_deep(void)
{
    JUDDER_BEGIN("outermost");
    for (int depth = 2; depth <= 16005; depth++)
        JUDDER_BEGIN("nested");
    JUDDER_ZONE_TEXT("has no zone");
    for (int depth = 16005; depth >= 2; depth--)
        JUDDER_END();
    JUDDER_ZONE_TEXT("back");
    JUDDER_END();
}

/* Each cut would fall inside a character. */
static void long_texts(void)
{
    static char text[20002] = "x";
    for (size_t at = 1; at + 2 < sizeof text; at += 2)
        strcpy(text + at, "\u00e9");
    judder_thread_name(text + 1);
    JUDDER_ZONE_DYNAMIC(text);
    JUDDER_MESSAGE(JUDDER_INFO, text);
    JUDDER_MESSAGE(JUDDER_INFO, "not \xff UTF-8");
    JUDDER_MESSAGE(JUDDER_INFO, NULL);
    JUDDER_ZONE_DYNAMIC(NULL);
}

/* More than fit the short form of an event, and then more text than the arena holds. */
static void many_names(void)
{
    char name[1025];
    for (int i = 0; i < 70000; i++) {
        snprintf(name, sizeof name, "%d", i);
        JUDDER_ZONE_DYNAMIC(name);
    }
    EMPTY_ZONE("fixed");
    for (int i = 0; i < 50000; i++) {
        snprintf(name, sizeof name, "%-1024d", i);
        JUDDER_ASYNC_END(name, 0);
    }
    JUDDER_ZONE_DYNAMIC(name);
}

static void many_fibers(void)
{
    for (int i = 0; i < 17000; i++) {
        judder_fiber_switch(judder_fiber_create("one of many"));
        JUDDER_BEGIN("waits");
    }
}

static void close_neighbours(void)
{
    for (int frame = 0; JUDDER_FRAME(), frame < 300; frame++) {
        JUDDER_VALUE("before", frame);
        JUDDER_BEGIN("zone");
        JUDDER_VALUE("inside", frame);
        JUDDER_END();
        JUDDER_VALUE("after", frame);
    }
}

int main(int argc, char **argv)
{
    pthread_barrier_init(&barrier, NULL, 2);
    SCENARIO(idle)
    SCENARIO(short_threads)
    SCENARIO(names)
    SCENARIO(outside_main)
    SCENARIO(forks)
    SCENARIO(execs)
    SCENARIO(hello)
    SCENARIO(fibers)
    SCENARIO(async_spans)
    SCENARIO(supplied_spans)
    SCENARIO(one_clock)
    SCENARIO(close_neighbours)
    SCENARIO(pauses)
    SCENARIO(too_deep)
    SCENARIO(long_texts)
    SCENARIO(many_names)
    SCENARIO(many_fibers)
    return 98;
}
