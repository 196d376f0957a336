/* Another preloaded library, which prints a dot for each SDL_Flip that passes through it. */
#include "present_check.h"

#include <dlfcn.h>

static int (*next_flip)(void *);

#ifdef OWN_DLSYM
void *dlsym(void *handle, const char *name)
{
    void *(*next)(void *, const char *) = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.34");
    return next(handle, name);
}
#endif

__attribute__((constructor)) static void find_next(void)
{
    next_flip = dlsym(RTLD_NEXT, "SDL_Flip");
    dlerror();
}

int SDL_Flip(void *screen)
{
    CHECK(next_flip);
    putchar('.');
    return next_flip(screen);
}
