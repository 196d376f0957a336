/* present_caller HOW COUNT presents with present_library.c and checks each result. It also builds as a
 * plugin. */
#include "present_check.h"

#include <dlfcn.h>
#include <errno.h>
#include <setjmp.h>
#include <stdbool.h>

int library_identity(void);
int SDL_Flip(void (*inside)(void));
void SDL_GL_SwapBuffers(void);
bool SDL_RenderPresent(void *renderer);

typedef int flip_function(void (*inside)(void));

static jmp_buf escape;

static void jump_out(void)
{
    longjmp(escape, 1);
}

static void leave_a_present_early(void)
{
    if (!setjmp(escape))
        SDL_Flip(jump_out);
}

static flip_function *find_flip(const char *how)
{
    if (is(how, "default"))
        return dlsym(RTLD_DEFAULT, "SDL_Flip");
    if (is(how, "versioned"))
        return dlvsym(RTLD_DEFAULT, "SDL_Flip", "SDL3_0.0.0");
    if (!is(how, "handle"))
        return SDL_Flip;
    Dl_info library;
    CHECK(dladdr(library_identity, &library));
    void *handle = dlopen(library.dli_fname, RTLD_NOW);
    flip_function *flip = dlsym(handle, "SDL_Flip");
    dlclose(handle);
    return flip;
}

void run(const char *how, int count)
{
    flip_function *flip = find_flip(how);
    CHECK(flip && !dlerror());
    if (is(how, "longjmp"))
        leave_a_present_early();
    if (is(how, "pending-error"))
        CHECK(!dlopen("/no/such/library", RTLD_NOW));
    for (int i = 0; i < count; i++) {
        errno = i;
        if (is(how, "render")) {
            CHECK(SDL_RenderPresent(i % 2 ? &i : NULL) == i % 2);
            continue;
        }
        if (is(how, "swap"))
            SDL_GL_SwapBuffers();
        else
            CHECK(flip(is(how, "nested") ? SDL_GL_SwapBuffers : NULL) == -library_identity());
        CHECK(errno == i + 1 + is(how, "nested"));
    }
    CHECK(!dlerror() == !is(how, "pending-error"));
}

int main(int argc, char **argv)
{
    CHECK(argc == 3);
    run(argv[1], atoi(argv[2]));
}
