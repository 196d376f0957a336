/* present_host ROUNDS HOW COUNT PLUGIN... loads the plugins privately, runs each twice, and unloads them. */
#include "present_check.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>

enum {
    MAX_MODULES = 256
};

static void *addresses[MAX_MODULES];

static int note_address(struct dl_phdr_info *module, size_t size, void *count)
{
    (void)size;
    CHECK(*(int *)count < MAX_MODULES);
    addresses[(*(int *)count)++] = (void *)module->dlpi_addr;
    return 0;
}

int main(int argc, char **argv)
{
    CHECK(argc > 4);
    int plugin_count = argc - 4;
    for (int round = 0; round < atoi(argv[1]); round++) {
        void *plugins[plugin_count];
        for (int i = 0; i < plugin_count; i++)
            CHECK(plugins[i] = dlopen(argv[4 + i], RTLD_NOW | RTLD_LOCAL));
        for (int i = 0; i < 2 * plugin_count; i++) {
            void (*run)(const char *, int) = dlsym(plugins[i % plugin_count], "run");
            run(argv[2], atoi(argv[3]));
        }
        int module_count = 0;
        dl_iterate_phdr(note_address, &module_count);
        for (int i = 0; i < plugin_count; i++) {
            CHECK(!dlclose(plugins[i]));
            if (dlopen(argv[4 + i], RTLD_NOW | RTLD_NOLOAD))
                puts("still loaded");
        }
        dlerror();
        /* The next round must load elsewhere, so that a remembered address is a wrong one. */
        for (int i = 0; i < module_count; i++)
            (void)mmap(addresses[i], 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
    }
}
