/* What OpenGL's wrappers need, and what they offer. scripts/graphics_wrappers.py writes them. */
#ifndef JUDDER_TARGET_GRAPHICS_LIBRARY_GL_WRAPPERS_H
#define JUDDER_TARGET_GRAPHICS_LIBRARY_GL_WRAPPERS_H

#include "target/graphics/library/gl_shaders.h"
#include "target/graphics/library/gl_timestamps.h"
#include "target/graphics/slots.h"

#include <sys/types.h>

enum {
    GL_SLOTS = 4,
    GL_NAME_BYTES = 56,
};

#pragma GCC visibility push(hidden)

/* By call. The names are sorted. */
extern const unsigned gl_call_count;
extern const char gl_call_names[][GL_NAME_BYTES];
extern struct slot gl_slots[][GL_SLOTS];

/* The function to hand out for what that slot holds. */
void *gl_entry_point(unsigned call, unsigned slot);

/* How an entry point tells the wrapper which function to call. */
extern HOOK_THREAD_LOCAL void *gl_handed_function;

/* Ends a call that uploads or reads back that many pixels. */
void gl_moved_pixels(struct timed_call call, struct extent extent, uint32_t format, uint32_t type);

#pragma GCC visibility pop

static inline void gl_before_work(void)
{
    if (__builtin_expect(gl_current && gl_current->awaits_work, 0))
        gl_timestamps_begin();
}

/* Returns whether it is the first with its program. */
static inline bool gl_before_draw(void)
{
    gl_before_work();
    return __builtin_expect(gl_current && gl_current->may_be_first_draw, 0) && gl_take_first_draw();
}

static inline void gl_after_draw(struct timed_call call, bool is_first)
{
    if (timed_call_is_slow(call) || is_first)
        gl_report_draw(call, is_first);
}

#endif
