/* present_gl CALL HOW COUNT presents with GLX or EGL. HOW is "linked", "handle", "default", "next", or the
 * name of a GetProcAddress function, which is linked, or found with dlsym() when it follows a "*". */
#include "present_check.h"

#include <EGL/egl.h>
#include <GL/glx.h>
#include <dlfcn.h>

static void *find(const char *name, const char *how)
{
    int is_glx = name[0] == 'g';
    void *library = dlopen(is_glx ? "libGL.so.1" : "libEGL.so.1", RTLD_NOW);
    if (is(how, "linked"))
        return is_glx ? (void *)glXSwapBuffers : (void *)eglSwapBuffers;
    if (is(how, "handle"))
        return dlsym(library, name);
    if (is(how, "default"))
        return dlsym(RTLD_DEFAULT, name);
    if (is(how, "next"))
        return dlsym(RTLD_NEXT, name);
    if (is(how, "glXGetProcAddress"))
        return glXGetProcAddress((const GLubyte *)name);
    if (is(how, "glXGetProcAddressARB"))
        return glXGetProcAddressARB((const GLubyte *)name);
    if (is(how, "eglGetProcAddress"))
        return eglGetProcAddress(name);
    void *(*look_up)(const char *) = dlsym(library, how + 1);
    return look_up(name);
}

static void present_glx(Display *display, Window window, const char *how, int count)
{
    XVisualInfo *visual = glXChooseVisual(display, 0, (int[]){GLX_RGBA, GLX_DOUBLEBUFFER, None});
    CHECK(visual && glXMakeCurrent(display, window, glXCreateContext(display, visual, NULL, True)));
    void (*swap)(Display *, GLXDrawable) = find("glXSwapBuffers", how);
    for (int i = 0; i < count && await_turn(); i++)
        swap(display, window);
}

static void present_egl(Display *native, Window window, const char *name, const char *how, int count)
{
    EGLDisplay display = eglGetDisplay(native);
    EGLConfig config;
    EGLint config_count;
    CHECK(eglInitialize(display, NULL, NULL));
    CHECK(eglChooseConfig(display,
                          (EGLint[]){EGL_RED_SIZE, 8, EGL_RENDERABLE_TYPE, EGL_OPENGL_ES2_BIT, EGL_NONE},
                          &config, 1, &config_count));
    EGLSurface surface = eglCreateWindowSurface(display, config, window, NULL);
    /* The default is OpenGL ES 1, which Mesa may be built without. */
    const EGLint version[] = {EGL_CONTEXT_CLIENT_VERSION, 2, EGL_NONE};
    CHECK(eglMakeCurrent(display, surface, surface, eglCreateContext(display, config, NULL, version)));
    void *swap = find(name, how);
    for (int i = 0; i < count && await_turn(); i++) {
        if (is(name, "eglSwapBuffers"))
            CHECK(((PFNEGLSWAPBUFFERSPROC)swap)(display, surface) == EGL_TRUE);
        else
            CHECK(((EGLBoolean(*)(EGLDisplay, EGLSurface, const EGLint *, EGLint))swap)(
                      display, surface, (EGLint[]){0, 0, 8, 8}, 1) == EGL_TRUE);
    }
}

int main(int argc, char **argv)
{
    Display *display = XOpenDisplay(NULL);
    CHECK(argc == 4 && display);
    Window window = XCreateSimpleWindow(display, DefaultRootWindow(display), 0, 0, 64, 64, 0, 0, 0);
    XMapWindow(display, window);
    if (is(argv[1], "glXSwapBuffers"))
        present_glx(display, window, argv[2], atoi(argv[3]));
    else
        present_egl(display, window, argv[1], argv[2], atoi(argv[3]));
}
