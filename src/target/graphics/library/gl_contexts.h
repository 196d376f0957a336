/* What the wrappers know of OpenGL's contexts. They learn it from the program's calls, and never ask the
 * driver, which might set an error or wait for a thread of its own. */
#ifndef JUDDER_TARGET_GRAPHICS_LIBRARY_GL_CONTEXTS_H
#define JUDDER_TARGET_GRAPHICS_LIBRARY_GL_CONTEXTS_H

#include "target/preload/services.h"

enum {
    REMEMBERED_PROGRAMS = 256
};

struct gl_context {
    uintptr_t handle;
    uintptr_t group; /* of those that share their objects */
    uint32_t program;
    bool may_be_first_draw;
    bool awaits_work; /* which gl_timestamps_begin() is to be told of */
    struct gl_timestamps *timestamps;

    /* For gl_shaders.c: programs that have been drawn with, as long as no other was linked. */
    uint32_t drawn[REMEMBERED_PROGRAMS], link_count;
    struct gl_context *next;
};

/* NULL if the thread has none, or if it is unknown. */
extern HOOK_THREAD_LOCAL __attribute__((visibility("hidden"))) struct gl_context *gl_current;

void gl_context_created(uintptr_t handle, uintptr_t shares_with);

/* `look_up` names the function that gives the context's other functions. */
void gl_context_made_current(bool has_succeeded, uintptr_t handle, const char *look_up);

#endif
