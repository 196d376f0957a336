/* Lookups through the dlsym() and dlvsym() that the program would have without the hooks. */
#ifndef JUDDER_TARGET_PRELOAD_LOADER_H
#define JUDDER_TARGET_PRELOAD_LOADER_H

#include "target/preload/modules.h"

typedef void *dlsym_function(void *handle, const char *name);
typedef void *dlvsym_function(void *handle, const char *name, const char *version);

/* These two call nothing in libc. */
dlsym_function *loader_dlsym(void);
dlvsym_function *loader_dlvsym(void);

/* RTLD_DEFAULT is seen from the hooks. The version may be NULL. */
void *loader_find(void *handle, const char *name, const char *version);

/* Searches the part of the global scope that follows the hooks. */
void *loader_find_next(const char *name, const char *version);

/* Searches a library and its dependencies, which is how a plugin reaches what is not in the global scope. */
void *loader_find_from(struct module library, const char *name, const char *version);

#endif
