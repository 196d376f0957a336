/* Programs without the probe, whose time goes to known places. The first argument picks one. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define APART __attribute__((noinline))

static volatile uint64_t sink;

static int64_t cpu_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

__attribute__((always_inline)) static inline void inlined_step(void)
{
    for (int i = 0; i < 100000; i++)
        sink = sink * 3 + 1;
}

APART static void spin(int64_t ms)
{
    for (int64_t end_ms = cpu_ms() + ms; cpu_ms() < end_ms;)
        inlined_step();
}

#define SPINNER(name, ms)                                                \
    APART static void name(void)                                         \
    {                                                                    \
        spin(ms);                                                        \
        sink += __LINE__; /* or the compiler would fold them into one */ \
    }

SPINNER(in_main, 200)
SPINNER(in_thread, 100)
SPINNER(in_child, 100)
SPINNER(in_handler, 100)

static void *run_thread(void *unused)
{
    pthread_setname_np(pthread_self(), "helper");
    in_thread();
    return unused;
}

static void on_signal(int signal)
{
    in_handler();
    sink += (uint64_t)signal;
}

static void family(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, run_thread, NULL);
    if (!fork()) {
        in_child();
        _exit(0);
    }
    in_main();
    signal(SIGUSR1, on_signal);
    raise(SIGUSR1);
    pthread_join(thread, NULL);
    wait(NULL);
}

APART static void with_stack(size_t bytes, size_t stride)
{
    volatile char *room = __builtin_alloca(bytes);
    for (size_t at = 0; at < bytes; at += stride)
        room[at] = 1;
    spin(100);
    sink += (uint64_t)room[0];
}

APART static void nap(void)
{
    for (int i = 0; i < 3; i++)
        usleep(100000);
}

APART static void in_kernel(void)
{
    static char bytes[32 << 20];
    int fd = open("/dev/urandom", O_RDONLY);
    for (int i = 0; i < 4; i++)
        sink += (uint64_t)read(fd, bytes, sizeof bytes);
}

APART static void touch_pages(void)
{
    size_t bytes = (size_t)50000 * 4096;
    volatile char *pages = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise((void *)pages, bytes, MADV_NOHUGEPAGE);
    for (size_t at = 0; at < bytes; at += 4096)
        pages[at] = 1;
}

static void sleep_ms(int64_t ms)
{
    usleep((useconds_t)ms * 1000);
}

static void plugins(char **paths, void (*work)(int64_t))
{
    for (; *paths; paths++) {
        void *plugin = dlopen(*paths, RTLD_NOW);
        void (*run)(void (*)(int64_t));
        *(void **)&run = dlsym(plugin, "run");
        run(work);
        dlclose(plugin);
    }
}

/* mov $N, %rcx; dec %rcx; jnz back; ret. Its name is written only after it has run. */
static void jit(void)
{
    static const unsigned char code[] = {0x48, 0xc7, 0xc1, 0, 0, 0, 0x20, 0x48, 0xff, 0xc9, 0x75, 0xfb, 0xc3};
    void *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    void (*run)(void);
    *(void **)&run = memcpy(page, code, sizeof code);
    run();
    char path[64];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, "w");
    fprintf(map, "%lx %zx compiled loop\n", (unsigned long)page, sizeof code);
    fclose(map);
    puts(path);
}

static void count_urgent(int signal)
{
    sink = signal == SIGURG;
}

/* Every call that a signal would interrupt, right after CPU time that makes a timer due, with all signals
 * blocked but during the call. Then SIGURG, which must still be the program's. */
static int interruptible(void)
{
    sigset_t all, none;
    sigfillset(&all);
    sigemptyset(&none);
    pthread_sigmask(SIG_SETMASK, &all, NULL);
    int failures = 0, epoll = epoll_create1(0);
    for (int round = 0; round < 300; round++) {
        spin(1);
        failures += ppoll(NULL, 0, &(struct timespec){.tv_nsec = 100000}, &none) < 0;
        failures += epoll_pwait(epoll, &(struct epoll_event){0}, 1, round % 20 == 0, &none) < 0;
        failures += nanosleep(&(struct timespec){.tv_nsec = 100000}, NULL) < 0;
    }
    sigaction(SIGURG, &(struct sigaction){.sa_handler = count_urgent}, NULL);
    pthread_sigmask(SIG_SETMASK, &none, NULL);
    sink = 0;
    raise(SIGURG);
    return failures + (sink != 1);
}

/* A sleeper that nobody disturbs is switched out exactly once. */
static int undisturbed(void)
{
    struct rusage before, after;
    getrusage(RUSAGE_THREAD, &before);
    usleep(200000);
    getrusage(RUSAGE_THREAD, &after);
    return after.ru_nvcsw - before.ru_nvcsw != 1;
}

int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "";
    if (!strcmp(mode, "family"))
        family();
    else if (!strcmp(mode, "stack"))
        with_stack(strtoul(argv[2], NULL, 10), strtoul(argv[3], NULL, 10));
    else if (!strcmp(mode, "states"))
        in_main(), nap();
    else if (!strcmp(mode, "kernel"))
        in_main(), in_kernel(), touch_pages();
    else if (!strcmp(mode, "plugins"))
        plugins(argv + 2, spin);
    else if (!strcmp(mode, "late"))
        sleep_ms(100), plugins(argv + 2, sleep_ms);
    else if (!strcmp(mode, "jit"))
        jit();
    else
        return !strcmp(mode, "undisturbed") ? undisturbed() : interruptible();
    printf("%lld\n", (long long)cpu_ms());
    return 0;
}
