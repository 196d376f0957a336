/* Loads and unloads each plugin in turn, while a thread that has used it lives on. */
#include "scenarios.h"

#include <dlfcn.h>
#include <judder.h>
#include <sys/wait.h>

static void *use_and_unload(void *path)
{
    JUDDER_ZONE("host");
    void *plugin = dlopen(path, RTLD_NOW);
    REQUIRE(plugin);
    void *(*work)(void *) = (void *(*)(void *))dlsym(plugin, "plugin_work");
    work(NULL);
    REQUIRE(!dlclose(plugin));
    return NULL;
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++)
        run_thread(use_and_unload, argv[i]);
    /* A fork handler must not outlive its plugin either. */
    int status = 1;
    if (!fork())
        _exit(0);
    REQUIRE(wait(&status) > 0 && !status);
}
