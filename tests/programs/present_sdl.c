/* present_sdl render|surface|rects|gl|gl-lookup COUNT presents with SDL 2. It also builds as a plugin. */
#include "present_check.h"

#include <SDL2/SDL.h>
#ifdef OWN_MARKS
#include <judder.h>
#endif

static void swap_by_lookup(void)
{
    void *(*display)(void) = SDL_GL_GetProcAddress("glXGetCurrentDisplay");
    unsigned long (*drawable)(void) = SDL_GL_GetProcAddress("glXGetCurrentDrawable");
    void (*swap)(void *, unsigned long) = SDL_GL_GetProcAddress("glXSwapBuffers");
    swap(display(), drawable());
}

void run(const char *how, int count)
{
    int uses_gl = !strncmp(how, "gl", 2);
    CHECK(!SDL_Init(SDL_INIT_VIDEO));
    SDL_Window *window = SDL_CreateWindow("", 0, 0, 64, 64, uses_gl ? SDL_WINDOW_OPENGL : 0);
    CHECK(window && (!uses_gl || SDL_GL_CreateContext(window)));
    SDL_Renderer *renderer = is(how, "render") ? SDL_CreateRenderer(window, -1, 0) : NULL;
    CHECK(uses_gl || renderer || SDL_GetWindowSurface(window));
    for (int i = 0; i < count && await_turn(); i++) {
        if (renderer)
            SDL_RenderPresent(renderer);
        else if (is(how, "surface"))
            CHECK(SDL_UpdateWindowSurface(window) == 0);
        else if (is(how, "rects"))
            CHECK(SDL_UpdateWindowSurfaceRects(window, &(SDL_Rect){0, 0, 8, 8}, 1) == 0);
        else if (is(how, "gl"))
            SDL_GL_SwapWindow(window);
        else
            swap_by_lookup();
#ifdef OWN_MARKS
        if (i % 4 == 0)
            JUDDER_FRAME();
#endif
    }
    SDL_Quit();
}

int main(int argc, char **argv)
{
    CHECK(argc == 3);
    run(argv[1], atoi(argv[2]));
}
