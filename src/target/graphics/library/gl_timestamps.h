/* Measures the GPU's work for the current OpenGL context with timestamp queries: from the first command that
 * draws to the next present, or to a call that waits for the GPU. Only gl_timestamps_open() starts it. */
#ifndef JUDDER_TARGET_GRAPHICS_LIBRARY_GL_TIMESTAMPS_H
#define JUDDER_TARGET_GRAPHICS_LIBRARY_GL_TIMESTAMPS_H

#include "target/graphics/library/gl_contexts.h"

/* For the current context, which has yet to draw. */
void gl_timestamps_open(struct gl_context *context, const char *look_up);

void gl_timestamps_begin(void);

/* Ends the work so far, and reports what the GPU has finished. */
void gl_timestamps_pause(void);

/* A length below 0 is that of a C string. */
void gl_timestamps_push_group(const char *name, int length);
void gl_timestamps_pop_group(void);

/* A query would become part of a display list. */
void gl_timestamps_set_in_list(bool is_in_list);

#endif
