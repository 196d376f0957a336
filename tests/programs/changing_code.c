/* Code that comes, goes and moves. What runs first is always called by first_round(), and what takes its
 * place by second_round(), so a stack shows whether its names are of the right time. */
#include "scenarios.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <time.h>

#ifdef WITH_PROBE
#include <judder.h>
#else
#define JUDDER_ZONE(name)
#endif

#define OWN_FRAME __attribute__((noinline))

enum {
    PAGE_BYTES = 4096
};

typedef void runner(void (*work)(void));

static char **arguments;
static volatile int calls;
static void *volatile block;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static int64_t cpu_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* Leaves a sample, a wait, an allocation and a wait for a lock. */
OWN_FRAME static void work(void)
{
    for (int64_t end_ms = cpu_ms() + 40; cpu_ms() < end_ms;)
        for (int i = 0; i < 100000; i++)
            calls++;
    block = malloc(1000);
    free(block);
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_nsec += 20000000;
    deadline.tv_sec += deadline.tv_nsec / 1000000000;
    deadline.tv_nsec %= 1000000000;
    pthread_mutex_lock(&lock);
    REQUIRE(pthread_mutex_timedlock(&lock, &deadline));
    pthread_mutex_unlock(&lock);
    reach("worked");
}

OWN_FRAME static void first_round(runner *run)
{
    run(work);
    calls++;
}

OWN_FRAME static void second_round(runner *run)
{
    run(work);
    calls++;
}

static void run_round(int round, void *code)
{
    runner *run;
    *(void **)&run = code;
    reach("loaded");
    JUDDER_ZONE("round");
    (round ? second_round : first_round)(run);
}

static void *load(const char *way, const char *build)
{
    char path[64] = "./live.so";
    int from = open(build, O_RDONLY);
    int to =
        strstr(way, "memfd") ? memfd_create("live.so", 0) : open(path, O_WRONLY | O_CREAT | O_TRUNC, 0755);
    REQUIRE(sendfile(to, from, NULL, 1 << 24) > 0);
    if (strstr(way, "memfd"))
        snprintf(path, sizeof path, "/proc/thread-self/fd/%d", to);
    void *library = dlopen(path, RTLD_NOW);
    REQUIRE(library);
    close(from);
    if (strcmp(way, "open-memfd") != 0)
        close(to);
    if (!strcmp(way, "deleted"))
        unlink(path);
    return library;
}

/* WAY FIRST SECOND */
static void reload(void)
{
    for (int round = 0; round < 2; round++) {
        reach("empty");
        void *library = load(arguments[0], arguments[1 + round]);
        run_round(round, dlsym(library, "run"));
        dlclose(library);
    }
}

static void *new_pages(size_t bytes)
{
    void *pages = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(pages != MAP_FAILED);
    return pages;
}

static void jit(void)
{
    /* push %rbp; mov %rsp, %rbp; call *%rdi; pop %rbp; ret */
    static const unsigned char code[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3};
    void *page = memcpy(new_pages(PAGE_BYTES), code, sizeof code);
    REQUIRE(!mprotect(page, PAGE_BYTES, PROT_READ | PROT_EXEC));
    char path[64];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    int map = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0644);
    for (int round = 0; round < 2; round++) {
        reach("empty");
        if (arguments[0]) /* it starts its map again */
            REQUIRE(!ftruncate(map, 0) && !lseek(map, 0, SEEK_SET));
        dprintf(map, "%lx %zx %s\n", (unsigned long)page, sizeof code, round ? "in_plugin_b" : "in_plugin_a");
        run_round(round, page);
    }
    unlink(path);
}

/* WAY LIBRARY: its page of text becomes anonymous memory, as in a program that wants huge pages. */
static void copy_text(void)
{
    void *run = dlsym(dlopen(arguments[1], RTLD_NOW), "run");
    void *text = (void *)((uintptr_t)run & -PAGE_BYTES),
         *copy = memcpy(new_pages(PAGE_BYTES), text, PAGE_BYTES);
    if (!strcmp(arguments[0], "mremap")) {
        REQUIRE(!mprotect(copy, PAGE_BYTES, PROT_READ | PROT_EXEC));
        REQUIRE(mremap(copy, PAGE_BYTES, PAGE_BYTES, MREMAP_MAYMOVE | MREMAP_FIXED, text) == text);
    } else {
        REQUIRE(mmap(text, PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1,
                     0) == text);
        REQUIRE(!mprotect(memcpy(text, copy, PAGE_BYTES), PAGE_BYTES, PROT_READ | PROT_EXEC));
    }
    run_round(0, run);
    run_round(0, run);
}

/* LIBRARY: its text goes to another address, together with the data that it refers to. */
static void move_library(void)
{
    enum {
        PAGES = 5
    };
    void *run = dlsym(dlopen(arguments[0], RTLD_NOW), "run");
    Dl_info library;
    REQUIRE(dladdr(run, &library));
    char *from = library.dli_fbase, *to = new_pages((size_t)PAGES * PAGE_BYTES);
    for (size_t at = 0; at < (size_t)PAGES * PAGE_BYTES; at += PAGE_BYTES)
        REQUIRE(mremap(from + at, PAGE_BYTES, PAGE_BYTES, MREMAP_MAYMOVE | MREMAP_FIXED, to + at) == to + at);
    run_round(0, to + ((char *)run - from));
    run_round(0, to + ((char *)run - from));
    _exit(0); /* the loader would look for its destructors */
}

static pthread_t first_thread;

static void *reload_alone(void *unused)
{
    pthread_join(first_thread, NULL);
    reload();
    return unused;
}

static void leave_and_reload(void)
{
    first_thread = pthread_self();
    start_thread(reload_alone, NULL);
    pthread_exit(NULL);
}

int main(int argc, char **argv)
{
    arguments = argv + 2;
    SCENARIO(reload)
    SCENARIO(jit)
    SCENARIO(copy_text)
    SCENARIO(move_library)
    SCENARIO(leave_and_reload)
    return 2;
}
