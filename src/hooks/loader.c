#include "hooks/loader.h"

#include <dlfcn.h>
#include <stddef.h>

/* Found on first use, because other libraries call dlsym() before this one's constructor runs. */
static void *find_once(void *_Atomic *known, const char *name)
{
    if (!*known)
        *known = next_function_beside(name, name);
    return *known;
}

dlsym_function *loader_dlsym(void)
{
    static void *_Atomic known;
    return (dlsym_function *)find_once(&known, "dlsym");
}

dlvsym_function *loader_dlvsym(void)
{
    static void *_Atomic known;
    return (dlvsym_function *)find_once(&known, "dlvsym");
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
