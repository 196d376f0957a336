/* Loads a plugin three times, each at a new address, and calls it on a thread that was there before. */
#include "scenarios.h"

#include <dlfcn.h>
#include <semaphore.h>
#include <stdint.h>
#include <sys/mman.h>

static sem_t is_loaded, is_used;
static void (*plugin_tick)(void);

static void *use_plugin(void *unused)
{
    while (!sem_wait(&is_loaded)) {
        for (int i = 0; i < 4; i++)
            plugin_tick();
        sem_post(&is_used);
    }
    return unused;
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 2 && !sem_init(&is_loaded, 0, 0) && !sem_init(&is_used, 0, 0));
    start_thread(use_plugin, NULL);
    reach("ready");
    for (int i = 0; i < 3; i++) {
        void *plugin = dlopen(argv[1], RTLD_NOW);
        REQUIRE(plugin);
        *(void **)&plugin_tick = dlsym(plugin, "plugin_tick");
        sem_post(&is_loaded);
        REQUIRE(!sem_wait(&is_used) && !dlclose(plugin));
        void *page = (void *)((uintptr_t)plugin_tick & ~(uintptr_t)4095);
        REQUIRE(mmap(page, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) ==
                page);
    }
    return 0;
}
