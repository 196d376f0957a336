#include "native/modules/debuginfod.h"

#include "base/error.h"
#include "native/modules/debug_options.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

/* Loaded on demand: the library brings curl and a TLS stack, which would slow down every start. */
static struct {
    void *(*begin)(void);
    int (*find_debuginfo)(void *client, const unsigned char *build_id, int build_id_bytes, char **path);
    void (*end)(void *client);
} library;

static void load_library(void)
{
    void *handle = dlopen("libdebuginfod.so.1", RTLD_NOW | RTLD_LOCAL);
    if (!handle)
        return;
    *(void **)&library.begin = dlsym(handle, "debuginfod_begin");
    *(void **)&library.find_debuginfo = dlsym(handle, "debuginfod_find_debuginfo");
    *(void **)&library.end = dlsym(handle, "debuginfod_end");
}

static bool has_library(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_library);
    return library.begin && library.find_debuginfo && library.end;
}

int debug_options_check(const struct debug_options *options)
{
    if (!options->debuginfod)
        return 0;
    const char *servers = getenv("DEBUGINFOD_URLS");
    if (!servers || !servers[0])
        return fail(-EINVAL, "debuginfod has no server to ask; set DEBUGINFOD_URLS");
    if (!has_library())
        return fail(-ENOENT, "cannot load libdebuginfod.so.1; install it (libdebuginfod1 on Debian)");
    return 0;
}

int debuginfod_fetch(const void *build_id, size_t build_id_bytes, char **path)
{
    void *client = has_library() ? library.begin() : NULL;
    if (!client)
        return -ENOSYS;
    int fd = library.find_debuginfo(client, build_id, (int)build_id_bytes, path);
    library.end(client);
    return fd;
}
