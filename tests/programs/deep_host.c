/* `deep_host now|lazy TIMES SCENARIO PLUGIN` loads a plugin with RTLD_DEEPBIND, and runs a function of it. */
#include "scenarios.h"

#include <dlfcn.h>

__attribute__((noinline)) static void *by_host(void)
{
    void *block = malloc(2002);
    REQUIRE(block);
    return block;
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 5);
    for (long times = strtol(argv[2], NULL, 10); times--;) {
        void *plugin = dlopen(argv[4], RTLD_DEEPBIND | (strcmp(argv[1], "now") ? RTLD_LAZY : RTLD_NOW));
        REQUIRE(plugin && !dlerror());
        ((void (*)(void *(*)(void)))dlsym(plugin, argv[3]))(by_host);
        dlclose(plugin);
    }
}
