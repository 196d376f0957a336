/* The library calls that the hooks stand in for. */
#ifndef JUDDER_TARGET_GRAPHICS_CALLS_H
#define JUDDER_TARGET_GRAPHICS_CALLS_H

#include "target/preload/exports.h"

/* SDL 2 fails with a negative int, and SDL 3 with a bool that is false. This value reads as both. */
#define SDL_FAILURE (-256)

/* X(name, kind, what the call returns when no library provides it). A present's kind tells which argument is
 * the window. */
#define EACH_CALL(X)                                            \
    X(SDL_Flip, present_first, -1)                              \
    X(SDL_GL_SwapBuffers, present_only_window, 0)               \
    X(SDL_RenderPresent, present_first, 0)                      \
    X(SDL_GL_SwapWindow, present_first, 0)                      \
    X(SDL_UpdateWindowSurface, present_first, SDL_FAILURE)      \
    X(SDL_UpdateWindowSurfaceRects, present_first, SDL_FAILURE) \
    X(glXSwapBuffers, present_second, 0)                        \
    X(eglSwapBuffers, present_second, 0)                        \
    X(eglSwapBuffersWithDamageKHR, present_second, 0)           \
    X(eglSwapBuffersWithDamageEXT, present_second, 0)           \
    X(SDL_GL_GetProcAddress, lookup, 0)                         \
    X(glXGetProcAddress, lookup, 0)                             \
    X(glXGetProcAddressARB, lookup, 0)                          \
    X(eglGetProcAddress, lookup, 0)

#define CALL_ENUMERATOR(name, kind, failure) CALL_##name,
enum call {
    EACH_CALL(CALL_ENUMERATOR) CALL_COUNT
};

const char *call_name(enum call call);

/* Returns CALL_COUNT for any other name. Calls nothing in libc. */
enum call call_named(const char *name);

/* Whether a module exports one of these calls, or Vulkan's. */
bool offers_present_call(struct dynamic_section module);

#endif
