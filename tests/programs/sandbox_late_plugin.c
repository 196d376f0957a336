/* Gives up its descriptors and its environment, forks, and only then loads a plugin and runs its main(). */
#include "scenarios.h"

#include <dlfcn.h>
#include <sys/wait.h>

int main(int argc, char **argv)
{
    REQUIRE(argc == 2 && !clearenv());
    closefrom(STDERR_FILENO + 1);
    int status;
    if (fork())
        return wait(&status) < 0 || status;
    void *plugin = dlopen(argv[1], RTLD_NOW);
    REQUIRE(plugin);
    return ((int (*)(void))dlsym(plugin, "main"))();
}
