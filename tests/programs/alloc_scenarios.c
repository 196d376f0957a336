/* Allocations whose sizes, functions, zones and frames are known. */
#include "scenarios.h"

#include <dlfcn.h>
#include <errno.h>
#include <judder.h>
#include <malloc.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <time.h>
#include <ucontext.h>

#define APART __attribute__((noinline))

/* Keeps the compiler from removing an allocation, or from making it a tail call. */
static inline void *used(void *block)
{
    __asm__ volatile("" : "+r"(block) : : "memory");
    return block;
}

#define PLANT(name, ...)         \
    APART static void name(void) \
    {                            \
        __VA_ARGS__;             \
        used(NULL);              \
    }

static volatile size_t too_much = SIZE_MAX / 2;
static void *kept;

PLANT(by_malloc, free(used(malloc(1001))))
PLANT(by_calloc, free(used(calloc(2, 501))))
PLANT(by_realloc, free(used(realloc(used(realloc(used(NULL), 3)), 1000))))
PLANT(by_reallocarray, free(used(reallocarray(NULL, 4, 251))))
PLANT(by_posix_memalign, REQUIRE(!posix_memalign(&kept, 64, 1005)); free(kept))
PLANT(by_aligned_alloc, free(used(aligned_alloc(64, 1024))))
PLANT(by_memalign, free(used(memalign(64, 1007))))
PLANT(by_valloc, free(used(valloc(1008))))
PLANT(of_nothing, free(used(malloc(0))); free(used(NULL)))
PLANT(outlives_failures, kept = used(malloc(1010)); REQUIRE(!realloc(kept, too_much));
      REQUIRE(!used(malloc(too_much)) && !used(calloc(too_much, 4))))
PLANT(shrinks_to_nothing, kept = realloc(used(malloc(1011)), (size_t)used(NULL)))

__attribute__((constructor)) static void before_main(void)
{
    used(malloc(1012));
}

APART static void *ends_in_a_jump(size_t bytes)
{
    return malloc(bytes);
}

static void family(void)
{
    errno = EDOM;
    by_malloc(), by_calloc(), by_realloc(), by_reallocarray(), by_posix_memalign(), by_aligned_alloc(),
        by_memalign();
    by_valloc(), of_nothing(), shrinks_to_nothing();
    free(used(ends_in_a_jump(1013)));
    REQUIRE(errno == EDOM);
    outlives_failures();
}

static void *level[100], *scratch[50];
PLANT(load_level, for (int i = 0; i < 100; i++) level[i] = used(malloc(10000)))
PLANT(unpack, for (int i = 0; i < 50; i++) scratch[i] = used(malloc(100000)))
PLANT(drop_scratch, for (int i = 0; i < 50; i++) free(scratch[i]))
PLANT(unload_most, for (int i = 10; i < 100; i++) free(level[i]))
PLANT(format_text, free(used(malloc(40))))

static void game(void)
{
    for (int frame = 0; JUDDER_FRAME(), frame < 10; frame++) {
        for (int i = 0; i < 2000; i++) {
            JUDDER_BEGIN("text");
            format_text();
            JUDDER_END();
            by_malloc();
        }
        JUDDER_ZONE("world");
        if (frame == 2) {
            JUDDER_ZONE("load");
            load_level(), unpack();
        } else if (frame == 4) {
            drop_scratch();
        } else if (frame == 7) {
            JUDDER_ZONE("unload");
            unload_most();
        }
    }
}

static void *_Atomic handed_over[64];
static _Atomic int finished;

/* Each thread frees what others allocated, so addresses go round. */
static void *swap_blocks(void *unused)
{
    for (int i = 0; i < 50000; i++)
        free(atomic_exchange(&handed_over[i % 64],
                             used(i % 3 ? malloc(48) : realloc(used(malloc(24)), 2000))));
    return unused;
}

/* glibc frees its message after the last destructor. */
static void *live_briefly(void *wants_message)
{
    if (wants_message)
        used(strerror(-1));
    finished++;
    return NULL;
}

static void threads(void)
{
    pthread_t swappers[3];
    for (int i = 0; i < 3; i++)
        swappers[i] = start_thread(swap_blocks, NULL);
    for (int i = 0; i < 3; i++)
        pthread_join(swappers[i], NULL);
    for (int i = 0; i < 64; i++)
        free(handed_over[i]);
    for (intptr_t i = 0; i < 300; i++)
        run_thread(live_briefly, (void *)(i % 2));
}

PLANT(in_parent, kept = used(malloc(2001)))
PLANT(in_child, used(malloc(2002)))
PLANT(before_exec, used(malloc(2003)))

static void forks(void)
{
    in_parent();
    for (int i = 0; i < 2; i++) {
        if (fork()) {
            wait(NULL);
            continue;
        }
        free(kept);
        i ? before_exec() : in_child();
        _exit(i ? execlp("true", "true", NULL) : 0);
    }
}

static void unknown_frees(void)
{
    void *(*unseen_malloc)(size_t) = (void *(*)(size_t))dlsym(RTLD_DEFAULT, "__libc_malloc");
    in_parent();
    judder_pause();
    free(kept);
    in_child();
    judder_resume();
    for (int i = 0; i < 3; i++)
        free(unseen_malloc(10));
    by_malloc();
}

static char arena[4096];
PLANT(spawn, for (int i = 0; i < 10; i++) JUDDER_ALLOC("Particle", arena + 32 * i, 32))
PLANT(sketch, for (int i = 0; i < 4; i++) JUDDER_ALLOC("frame arena", arena + 100 * i, 100))

static void pools(void)
{
    spawn(), sketch();
    JUDDER_FREE_ALL("frame arena");
    for (int i = 0; i < 7; i++)
        JUDDER_FREE("Particle", arena + 32 * i);
}

static void pools_on_request(void)
{
    reach("ready");
    pools();
    reach("done");
}

PLANT(many_small, for (int i = 0; i < 400000; i++) free(used(malloc(50))))
PLANT(many_kept, for (int i = 0; i < 20000; i++) used(malloc(1000)))
PLANT(one_large, used(malloc(5000000)))

static void mixed_sizes(void)
{
    many_small(), many_kept(), one_large();
}

APART static void descend(int depth, size_t bytes) /* NOLINT(misc-no-recursion) */
{
    /* Its size varies, so only the frame pointer leads on. */
    char *room = used(__builtin_alloca((size_t)depth % 7 * 16 + 1));
    depth ? descend(depth - 1, bytes) : free(used(malloc(bytes)));
    used(room);
}

static void on_signal(int number)
{
    free(used(malloc(3000 + (size_t)number))); /* NOLINT(bugprone-signal-handler) */
}

PLANT(in_fiber, descend(1, 3003))

static void odd_stacks(void)
{
    static ucontext_t fiber, home;
    static char stack[65536];
    descend(20, 3001);
    descend(1000, 3002);
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    fiber.uc_link = &home;
    makecontext(&fiber, in_fiber, 0);
    swapcontext(&home, &fiber);
    signal(SIGUSR1, on_signal);
    raise(SIGUSR1);
}

static void plugins(void)
{
    for (char *path = strtok(getenv("PLUGINS"), ":"); path; path = strtok(NULL, ":")) {
        void *plugin = dlopen(path, RTLD_NOW);
        REQUIRE(plugin);
        ((void (*)(void))dlsym(plugin, "run"))();
        dlclose(plugin);
    }
}

static void *nodes[100000];
APART static void *make_node(void)
{
    return used(malloc(64));
}
PLANT(update_list, for (int i = 0; i < 20; i++) free(make_node()))
PLANT(rebuild_tree, for (int i = 0; i < 100000; i++) nodes[i] = make_node();
      for (int i = 0; i < 100000; i++) free(nodes[i]))

static void storms(void)
{
    for (int frame = 0; JUDDER_FRAME(), frame < 60; frame++) {
        update_list();
        usleep(2000);
        if (frame == 20 || frame == 40)
            rebuild_tree();
    }
}

static void stays(void)
{
    in_parent();
    reach("allocated");
}

PLANT(freed_unseen, nodes[0] = used(malloc(3001)))
PLANT(leaks_later, used(malloc(3002)))

static void drops(void)
{
    freed_unseen();
    reach("allocated");
    for (int i = 0; i < 2000000; i++)
        free(make_node());
    free(nodes[0]);
    reach("flooded");
    free(make_node());
    leaks_later();
}

static void hoards(void)
{
    reach("ready");
    for (int i = 0; i < 4000000; i++)
        used(malloc(1));
    reach("hoarded");
}

int main(int argc, char **argv)
{
    SCENARIO(family)
    SCENARIO(game)
    SCENARIO(threads)
    SCENARIO(forks)
    SCENARIO(unknown_frees)
    SCENARIO(pools)
    SCENARIO(pools_on_request)
    SCENARIO(mixed_sizes)
    SCENARIO(odd_stacks)
    SCENARIO(plugins)
    SCENARIO(storms)
    SCENARIO(stays)
    SCENARIO(drops)
    SCENARIO(hoards)
    return 98;
}
