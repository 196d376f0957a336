/* Leads a program's OpenGL calls through their wrappers. None of those is exported, so a program finds
 * just the functions that it would find without them. */
#ifndef JUDDER_TARGET_GRAPHICS_LIBRARY_GL_BINDING_H
#define JUDDER_TARGET_GRAPHICS_LIBRARY_GL_BINDING_H

#include "target/preload/references.h"

/* These two are described in `struct graphics_library`. */
void *gl_wrapper_around(const char *name, void *function, const void *return_address);
void gl_redirect(const struct dl_phdr_info *module, unsigned global_count);

/* As the system's own libraries have it, or NULL. */
void *gl_system_function(const char *name);

#endif
