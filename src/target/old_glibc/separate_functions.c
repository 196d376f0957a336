/* Before glibc 2.34, threads and dlopen() were in libraries of their own. Newer systems keep those as empty
 * ones, and loading two of them makes a short process a fifth slower. So the libraries that every process
 * gets do not ask for them. The linker leads their calls here, and what is missing is loaded at the first
 * call. */
#include "target/preload/exports.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>

#define LIKE_DLOPEN 0x80000000 /* glibc's __RTLD_DLOPEN, which makes the library a whole one */

static void *load(void *_Atomic *known, const char *file, const char *name)
{
    void *function = *known;
    if (function)
        return function;
    const struct link_map *(*open_library)(const char *, unsigned) =
        next_function_beside("gnu_get_libc_version", "__libc_dlopen_mode");
    const struct link_map *library = open_library ? open_library(file, RTLD_NOW | LIKE_DLOPEN) : NULL;
    if (library)
        *known = function = exported_function((struct dynamic_section){library->l_addr, library->l_ld}, name);
    return function;
}

/* The linker gives `__real_` names the function itself. CMakeLists.txt finds the names below. */
#define SEPARATE(name, file, type, failure, parameters, arguments)                                     \
    __attribute__((weak, visibility("default"))) type real_##name parameters __asm__("__real_" #name); \
    type wrap_##name parameters __asm__("__wrap_" #name);                                              \
    type wrap_##name parameters                                                                        \
    {                                                                                                  \
        static void *_Atomic known;                                                                    \
        __typeof__(&real_##name) function =                                                            \
            real_##name ? real_##name : (__typeof__(function))load(&known, file, #name);               \
        return function ? function arguments : (failure);                                              \
    }

#define DL "libdl.so.2"
#define THREADS "libpthread.so.0"

/* clang-format off */
SEPARATE(dlopen, DL, void *, NULL, (const char *path, int flags), (path, flags))
SEPARATE(dlerror, DL, char *, NULL, (void), ())
SEPARATE(pthread_attr_getstacksize, THREADS, int, 1, (const pthread_attr_t *of, size_t *out), (of, out))
SEPARATE(pthread_getcpuclockid, THREADS, int, 1, (pthread_t thread, clockid_t *out), (thread, out))
SEPARATE(pthread_key_create, THREADS, int, 1, (pthread_key_t *out, void (*end)(void *)), (out, end))
SEPARATE(pthread_key_delete, THREADS, int, 1, (pthread_key_t key), (key))
SEPARATE(pthread_mutex_trylock, THREADS, int, 1, (pthread_mutex_t *mutex), (mutex))
SEPARATE(pthread_once, THREADS, int, 1, (pthread_once_t *once, void (*run)(void)), (once, run))
SEPARATE(pthread_setspecific, THREADS, int, 1, (pthread_key_t key, const void *value), (key, value))
/* clang-format on */
