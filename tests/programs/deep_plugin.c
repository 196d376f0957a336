/* A plugin for deep_host.c. With IN_DEPENDENCY defined, it is a library that the plugin needs. */
#include "scenarios.h"

#include <malloc.h>
#include <time.h>

#define PLANT(name, ...)                      \
    __attribute__((noinline)) void name(void) \
    {                                         \
        __VA_ARGS__;                          \
        calls++;                              \
    }

static void *volatile block;
static volatile int calls;

#ifdef IN_DEPENDENCY
PLANT(in_dependency, block = malloc(2001))
__attribute__((constructor)) PLANT(in_constructor, block = malloc(2003))
#else
void in_dependency(void);

PLANT(by_malloc, block = malloc(1001))
PLANT(by_calloc, block = calloc(2, 501); free(block))
PLANT(by_realloc, block = malloc(3); block = realloc(block, 1000); free(block))
PLANT(by_posix_memalign, void *aligned; REQUIRE(!posix_memalign(&aligned, 64, 1005)); free(aligned))

static void *(*volatile const allocator)(size_t) = malloc;
PLANT(by_pointer, block = allocator(1006))

void allocate(void)
{
    by_malloc();
    /* The size tells whether the block is of the allocator that the loader would have chosen. */
    printf("%zu\n", malloc_usable_size(block));
    by_calloc(), by_realloc(), by_posix_memalign(), by_pointer(), in_dependency();
}

void free_the_hosts(void *(*by_host)(void))
{
    free(by_host());
}

static pthread_mutex_t plugin_lock = PTHREAD_MUTEX_INITIALIZER;

static void *wait_in_plugin(void *unused)
{
    pthread_mutex_lock(&plugin_lock);
    pthread_mutex_unlock(&plugin_lock);
    return unused;
}

void contend(void)
{
    pthread_mutex_lock(&plugin_lock);
    pthread_t waiter = start_thread(wait_in_plugin, NULL);
    while (__atomic_load_n(&plugin_lock.__data.__lock, __ATOMIC_RELAXED) != 2)
        usleep(200);
    pthread_mutex_unlock(&plugin_lock);
    pthread_join(waiter, NULL);
}

static void *compute_in_thread(void *unused)
{
    for (clock_t end = clock() + CLOCKS_PER_SEC / 10; clock() < end;)
        for (int i = 0; i < 100000; i++)
            calls++;
    return unused;
}

void compute(void)
{
    run_thread(compute_in_thread, NULL);
}

__attribute__((weak)) void SDL_GL_SwapBuffers(void);

void present(void)
{
    for (int frame = 0; frame < 5; frame++)
        SDL_GL_SwapBuffers();
}
#endif
