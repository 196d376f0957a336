#include "target/preload/loader.h"

#include "target/preload/services.h"

#include <dlfcn.h>
#include <stddef.h>

dlsym_function *loader_dlsym(void)
{
    static void *_Atomic known;
    return (dlsym_function *)next_function(&known, "dlsym");
}

dlvsym_function *loader_dlvsym(void)
{
    static void *_Atomic known;
    return (dlvsym_function *)next_function(&known, "dlvsym");
}

void *loader_find(void *handle, const char *name, const char *version)
{
    return version ? loader_dlvsym()(handle, name, version) : loader_dlsym()(handle, name);
}

void *loader_find_next(const char *name, const char *version)
{
    /* Another library's dlsym() could make the search start after that library, so this takes libc's. */
    void *find = next_function_beside("dladdr1", version ? "dlvsym" : "dlsym");
    return version ? ((dlvsym_function *)find)(RTLD_NEXT, name, version)
                   : ((dlsym_function *)find)(RTLD_NEXT, name);
}

void *loader_find_from(struct module library, const char *name, const char *version)
{
    void *handle = library.path && *library.path ? dlopen(library.path, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    if (!handle)
        return NULL;
    void *function = loader_find(handle, name, version);
    dlclose(handle);
    return function;
}
