/* Follows OpenGL's shaders, programs and fences, so that calls can be reported with their names. */
#ifndef JUDDER_TARGET_GRAPHICS_LIBRARY_GL_SHADERS_H
#define JUDDER_TARGET_GRAPHICS_LIBRARY_GL_SHADERS_H

#include "target/graphics/library/timed_calls.h"

/* Of the current context. A shader or a program is given by its number there. */
void gl_shader_created(uint32_t shader);
void gl_shader_has_source(uint32_t shader, int count, const char *const *texts, const int *lengths);
void gl_shaders_have_binary(int count, const uint32_t *shaders, const void *binary, int bytes);
void gl_shader_attached(uint32_t program, uint32_t shader, bool is_attached);
void gl_object_labelled(uint32_t type, uint32_t object, const char *label, int length);
void gl_program_used(uint32_t program);
void gl_fence_labelled(const void *fence, const char *label, int length);
void gl_fence_deleted(const void *fence);

/* These end their calls. */
void gl_fence_awaited(struct timed_call call, const void *fence);
void gl_shader_compiled(struct timed_call call, uint32_t shader);
void gl_shader_awaited(struct timed_call call, uint32_t shader);
void gl_program_linked(struct timed_call call, uint32_t program);
void gl_program_loaded(struct timed_call call, uint32_t program, const void *binary, int bytes);
void gl_program_made(struct timed_call call, uint32_t program, int count, const char *const *texts);

/* Whether the draw that is about to be made is the first with its program. */
bool gl_take_first_draw(void);
void gl_report_draw(struct timed_call call, bool is_first);

#endif
