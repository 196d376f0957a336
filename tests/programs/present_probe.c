/* Prints what lookups find, and their errors, none of which a recording may change. It also builds as a
 * plugin. */
#include "present_check.h"

#include <dlfcn.h>
#include <errno.h>

__attribute__((weak)) unsigned eglSwapBuffers(void *display, void *surface);
__attribute__((weak)) void *glXGetProcAddress(const char *name);

static void show(const char *name, void *found)
{
    int error_number = errno;
    const char *error = dlerror();
    Dl_info place = {.dli_fname = "nowhere"};
    if (found)
        dladdr(found, &place);
    printf("%s: %s, %s, %d\n", name, place.dli_fname, error ? error : "no error", error_number);
    errno = EDOM;
}

void run(const char *how, int count)
{
    (void)how, (void)count;
    static const char *const names[] = {"eglSwapBuffers", "glXGetProcAddress", "SDL_GL_SwapWindow", "run",
                                        "puts",           "library_identity",  "no_such_function"};
    void *handles[] = {RTLD_DEFAULT, RTLD_NEXT, dlopen(NULL, RTLD_NOW), dlopen("libc.so.6", RTLD_NOW)};
    errno = EDOM;
    for (size_t handle = 0; handle < sizeof handles / sizeof *handles; handle++) {
        for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
            show(names[i], dlsym(handles[handle], names[i]));
            show(names[i], dlvsym(handles[handle], names[i], "GLIBC_2.2.5"));
        }
        printf("SDL 3: %d\n", !!dlvsym(handles[handle], "SDL_GL_SwapWindow", "SDL3_0.0.0"));
        printf("error: %d\n", !!dlerror());
    }
    printf("weak: %d %d\n", !!eglSwapBuffers, !!glXGetProcAddress);
}

int main(void)
{
    run("", 0);
}
