/* Stands in for a version of SDL where a test must know which library was called and what it was given. */
#include <dlfcn.h>
#include <errno.h>
#include <stdbool.h>

/* Tells two builds apart. */
#ifndef IDENTITY
#define IDENTITY 1
#endif

int library_identity(void)
{
    return IDENTITY;
}

int SDL_Flip(void (*inside)(void))
{
    if (inside)
        inside();
    errno++;
    return -IDENTITY;
}

void SDL_GL_SwapBuffers(void)
{
    errno++;
}

bool SDL_RenderPresent(void *renderer)
{
#ifdef BELOW
    /* As sdl2-compat does with SDL 3. */
    bool (*below)(void *) = dlsym(dlopen(BELOW, RTLD_NOW), "SDL_RenderPresent");
    return below(renderer);
#else
    return renderer;
#endif
}
